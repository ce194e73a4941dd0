#include "http/fusion/answer.h"

#include <microhttpd.h>

#include "base/json_write.h"
#include "http/fusion/files.h"
#include "lib/reply.h"

/* With a `message`, this is how a driver of daemon/runners/fusion says that it lacks a package. */
#define EXIT_CANNOT_RUN 126

struct buffer *answer_begin(struct exchange *exchange, struct json reply)
{
	struct json error = json_get(reply, "error");
	struct label code = reply_label(error, "code");
	bool large = same(code.text, "too_large");

	if (!large && !same(code.text, "bad_request") && !same(code.text, "unknown_language"))
		return exchange_begin(exchange, MHD_HTTP_OK);
	exchange_refuse(exchange, large ? HTTP_TOO_LARGE : BAD_BODY, code.text, "%s",
			reply_label(error, "message").text);
	return NULL;
}

static double charged_seconds(struct json result)
{
	double ms = strtod(reply_label(result, "duration_ms").text, NULL) -
		    strtod(reply_label(result, "cpu_wait_ms").text, NULL);

	return MAX(ms, 0) / 1000;
}

void answer_add_command(struct buffer *out, const char *key, struct json result)
{
	struct json status = json_get(result, "status");
	bool fault = json_get(result, "fault").text;
	bool late = json_equals(status, "timeout") || json_equals(status, "cpu_limit");

	json_add_raw(out, key, status.text ? "{" : "null");
	if (!status.text)
		return;
	json_add_text(out, "status", fault ? "Error" : late ? "TimeLimitExceeded" : "Finished");
	json_key(out, "execution_time");
	buffer_printf(out, "%.6f", charged_seconds(result));
	if (fault || late)
		json_add_raw(out, "return_code", "null");
	else
		add_member(out, "return_code", json_get(result, "exit_code"));
	add_member(out, "stdout", json_get(result, "stdout"));
	add_member(out, "stderr", json_get(result, "stderr"));
	buffer_puts(out, "}");
}

/* True if a part that the answer carries was cut. */
static bool note_cuts(struct exchange *exchange, struct json result, const char *whose)
{
	static const char *const carried[] = { "stdout", "stderr", "files" };
	struct json truncated = json_get(result, "truncated");
	bool cut = false;

	for (size_t i = 0; i < COUNT(carried); i++) {
		if (json_get(truncated, carried[i]).text) {
			exchange_note(exchange, "%s%s passed policy's cap and was cut", whose,
				      carried[i]);
			cut = true;
		}
	}
	return cut;
}

void answer_end(struct exchange *exchange, struct json reply, bool whole)
{
	struct buffer *out = &exchange->answer;
	struct json error = json_get(reply, "error");
	struct label message = reply_label(error.text ? error : reply, "message");
	bool lacking = exchange->driver && *message.text &&
		       reply_number(reply, "exit_code") == EXIT_CANNOT_RUN;
	bool unjudged = error.text || lacking || json_get(reply, "fault").text;

	if (*message.text)
		exchange_note(exchange, "%s", message.text);
	whole &= !note_cuts(exchange, json_get(reply, "compile"), "the compiler's ");
	whole &= !note_cuts(exchange, reply, "");
	if (!files_add_fetched(exchange, json_get(reply, "files"))) {
		exchange_note(exchange, "'fetch_files' names a large file too many times");
		whole = false;
	}

	bool ok = whole && json_equals(json_get(reply, "status"), "ok");
	json_add_text(out, "status", unjudged ? "SandboxError" : ok ? "Success" : "Failed");
	json_key(out, "message");
	json_put_string(out, exchange->notes.data, exchange->notes.size);
	json_add_raw(out, "executor_pod_name", "null");
	buffer_puts(out, "}\n");
}
