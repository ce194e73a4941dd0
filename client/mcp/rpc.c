#include "mcp/rpc.h"

#include <poll.h>

#include "base/json_write.h"

static struct buffer unsent;

struct rpc_request rpc_request_of(struct json message)
{
	struct json params = json_get(message, "params");

	return (struct rpc_request){
		.id = json_get(message, "id"),
		.method = json_get(message, "method"),
		.params = params,
		.revision = json_get(json_get(params, "_meta"),
				     "io.modelcontextprotocol/protocolVersion"),
	};
}

void rpc_add_json(struct buffer *out, const char *key, struct json value)
{
	json_key(out, key);
	buffer_add(out, value.text, value.size);
}

void rpc_add_server_info(struct buffer *out, const char *key)
{
	json_add_raw(out, key, "{\"name\":\"snipd\",\"version\":\"" SNIP_VERSION "\"}");
}

static void open_message(struct json id, const char *kind)
{
	buffer_puts(&unsent, "{\"jsonrpc\":\"2.0\"");
	if (id.text)
		rpc_add_json(&unsent, "id", id);
	json_add_raw(&unsent, kind, "{");
}

struct buffer *rpc_result(const struct rpc_request *request)
{
	open_message(request->id, "result");
	if (request->revision.text) {
		json_add_text(&unsent, "resultType", "complete");
		json_add_raw(&unsent, "_meta", "{");
		rpc_add_server_info(&unsent, "io.modelcontextprotocol/serverInfo");
		buffer_puts(&unsent, "}");
	}
	return &unsent;
}

struct buffer *rpc_error(struct json id, enum rpc_error code, const char *message)
{
	open_message(id, "error");
	buffer_printf(&unsent, "\"code\":%d", code);
	json_add_text(&unsent, "message", message);
	return &unsent;
}

void rpc_finish(void)
{
	buffer_puts(&unsent, "}}\n");
}

void rpc_add_lifetime(struct buffer *out, const struct rpc_request *request, uint64_t ms)
{
	if (!request->revision.text)
		return;
	json_add_number(out, "ttlMs", ms);
	json_add_text(out, "cacheScope", "private");
}

void rpc_notify(const char *method)
{
	buffer_printf(&unsent, "{\"jsonrpc\":\"2.0\",\"method\":\"%s\"}\n", method);
}

int rpc_flush(void)
{
	while (unsent.size) {
		int r = buffer_write(&unsent, STDOUT_FILENO);

		/* A host may hand us a nonblocking pipe. */
		if (r == -EAGAIN)
			r = or_errno(TEMP_FAILURE_RETRY(
				poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT, 0 }, 1, -1)));
		TRY(r);
	}
	return 0;
}
