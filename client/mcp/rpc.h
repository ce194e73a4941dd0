/* JSON-RPC messages to the host, in the revision of MCP that each request came in. */
#pragma once

#include "base/json_read.h"

#define RPC_STATELESS_REVISION "2026-07-28"

enum rpc_error {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_UNSUPPORTED_REVISION = -32022,
};

struct rpc_request {
	struct json id, method, params;
	struct json revision, client, progress_token; /* from `_meta`; each may be absent */
	bool stateless;
	struct rpc_batch *batch; /* in which it came, or NULL */
};

struct rpc_request rpc_request_of(struct json message, struct rpc_batch *batch);

/* A batch's answers go together, once its maker and all who hold it have let go. NULL is none. */
struct rpc_batch *rpc_batch_new(void);
void rpc_batch_hold(struct rpc_batch *batch);
void rpc_batch_release(struct rpc_batch *batch);

/* Opens a result. The caller adds its members, and rpc_finish() sends it. */
struct buffer *rpc_result(const struct rpc_request *request);

/* The same for an error, to which only `data` may be added. The id may be absent. */
struct buffer *rpc_error(const struct rpc_request *request, enum rpc_error code,
			 const char *message);
void rpc_finish(void);

/* Says for how long the host may keep a result, in the revision that asks. */
void rpc_add_lifetime(struct buffer *out, const struct rpc_request *request, uint64_t ms);

void rpc_add_server_info(struct buffer *out, const char *key);

/* Appends a member whose value is checked JSON. */
void rpc_add_json(struct buffer *out, const char *key, struct json value);

void rpc_notify(const char *method);
void rpc_notify_progress(const struct rpc_request *request, uint64_t seconds);

/* Writes all that has been finished to stdout. */
int rpc_flush(void);
