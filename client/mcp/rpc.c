#include "mcp/rpc.h"

#include <poll.h>

#include "base/json_write.h"

struct rpc_batch {
	struct buffer answers;
	size_t holders;
};

static struct buffer unsent;
static struct rpc_batch *open_batch; /* of the message that is being written */

struct rpc_request rpc_request_of(struct json message, struct rpc_batch *batch)
{
	struct json params = json_get(message, "params"), meta = json_get(params, "_meta");
	struct json revision = json_get(meta, "io.modelcontextprotocol/protocolVersion");

	return (struct rpc_request){
		.id = json_get(message, "id"),
		.method = json_get(message, "method"),
		.params = params,
		.revision = revision,
		.client = json_get(meta, "io.modelcontextprotocol/clientInfo"),
		.progress_token = json_get(meta, "progressToken"),
		.stateless = json_equals(revision, RPC_STATELESS_REVISION),
		.batch = batch,
	};
}

struct rpc_batch *rpc_batch_new(void)
{
	struct rpc_batch *batch = must(calloc(1, sizeof(*batch)));

	batch->holders = 1;
	return batch;
}

void rpc_batch_hold(struct rpc_batch *batch)
{
	if (batch)
		batch->holders++;
}

void rpc_batch_release(struct rpc_batch *batch)
{
	if (!batch || --batch->holders)
		return;
	if (batch->answers.size)
		buffer_printf(&unsent, "[%s]\n", batch->answers.data);
	buffer_free(&batch->answers);
	free(batch);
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

static struct buffer *open_message(const struct rpc_request *request, const char *kind)
{
	struct buffer *out = request->batch ? &request->batch->answers : &unsent;

	open_batch = request->batch;
	buffer_puts(out, open_batch && out->size ? "," : "");
	buffer_puts(out, "{\"jsonrpc\":\"2.0\"");
	if (request->id.text)
		rpc_add_json(out, "id", request->id);
	json_add_raw(out, kind, "{");
	return out;
}

struct buffer *rpc_result(const struct rpc_request *request)
{
	struct buffer *out = open_message(request, "result");

	if (request->stateless) {
		json_add_text(out, "resultType", "complete");
		json_add_raw(out, "_meta", "{");
		rpc_add_server_info(out, "io.modelcontextprotocol/serverInfo");
		buffer_puts(out, "}");
	}
	return out;
}

struct buffer *rpc_error(const struct rpc_request *request, enum rpc_error code,
			 const char *message)
{
	struct buffer *out = open_message(request, "error");

	buffer_printf(out, "\"code\":%d", code);
	json_add_text(out, "message", message);
	return out;
}

void rpc_finish(void)
{
	if (open_batch)
		buffer_puts(&open_batch->answers, "}}");
	else
		buffer_puts(&unsent, "}}\n");
}

void rpc_add_lifetime(struct buffer *out, const struct rpc_request *request, uint64_t ms)
{
	if (!request->stateless)
		return;
	json_add_number(out, "ttlMs", ms);
	json_add_text(out, "cacheScope", "private");
}

void rpc_notify(const char *method)
{
	buffer_printf(&unsent, "{\"jsonrpc\":\"2.0\",\"method\":\"%s\"}\n", method);
}

void rpc_notify_progress(const struct rpc_request *request, uint64_t seconds)
{
	buffer_puts(&unsent,
		    "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/progress\",\"params\":{");
	rpc_add_json(&unsent, "progressToken", request->progress_token);
	json_add_number(&unsent, "progress", seconds);
	buffer_puts(&unsent, "}}\n");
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
