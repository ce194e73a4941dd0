/*
 * POST /run_code, as SandboxFusion defines it. Like the original it ignores fields that it does not
 * know. Its clients accept no other status words than its own, and try again only on 504.
 */
#include <inttypes.h>
#include <microhttpd.h>

#include "base/json_write.h"
#include "base/units.h"
#include "http/apis.h"
#include "lib/reply.h"

#define BAD_BODY HTTP_UNPROCESSABLE
#define MAX_FETCHED 1000
/* Above any ceiling, and still exact in a double. */
#define HUGE_LIMIT 1e15

enum {
	LANGUAGE,
	CODE,
	STDIN,
	RUN_TIMEOUT,
	MEMORY_LIMIT,
	FILES,
	FETCH_FILES,
	FIELD_COUNT
};

static const struct {
	const char *name, *kind;
	enum json_type type;
	bool required;
} fields[FIELD_COUNT] = {
	[LANGUAGE] = { "language", "a string", JSON_STRING, true },
	[CODE] = { "code", "a string", JSON_STRING, true },
	[STDIN] = { "stdin", "a string", JSON_STRING, false },
	[RUN_TIMEOUT] = { "run_timeout", "a number of seconds", JSON_NUMBER, false },
	[MEMORY_LIMIT] = { "memory_limit_MB", "a number", JSON_NUMBER, false },
	[FILES] = { "files", "an object of paths and base64", JSON_OBJECT, false },
	[FETCH_FILES] = { "fetch_files", "an array of paths", JSON_ARRAY, false },
};

/* A field that is null is left absent. */
static bool collect(struct exchange *exchange, struct json values[FIELD_COUNT])
{
	for (struct json key, value = { 0 }; json_next(exchange->fields, &key, &value);)
		for (size_t i = 0; i < FIELD_COUNT; i++)
			if (json_equals(key, fields[i].name) && json_type(value) != JSON_NULL)
				values[i] = value;
	for (size_t i = 0; i < FIELD_COUNT; i++)
		if ((values[i].text || fields[i].required) &&
		    json_type(values[i]) != fields[i].type)
			return exchange_refuse(exchange, BAD_BODY, "bad_request", "'%s' must be %s",
					       fields[i].name, fields[i].kind);
	return true;
}

/* Starts another sentence of `message`. */
static struct buffer *note(struct exchange *exchange)
{
	buffer_puts(&exchange->notes, exchange->notes.size ? "; " : "");
	return &exchange->notes;
}

static struct json limits_of(struct json info, const char *name)
{
	struct json language = info_language(info, name);

	return json_get(json_get(language, "limits"), reply_label(language, "default_tier").text);
}

static double real_of(struct json number)
{
	auto_free char *text = must(strndup(number.text, number.size));

	return strtod(text, NULL);
}

/* Adds a limit, rounded to a whole number and lowered to its ceiling. */
static void add_limit(struct exchange *exchange, struct buffer *request, struct json limits,
		      int field, double wanted)
{
	bool time = field == RUN_TIMEOUT;
	uint64_t most = reply_number(limits, time ? "max_timeout_ms" : "max_memory_mb");
	uint64_t limit = (uint64_t)MAX(MIN(wanted, HUGE_LIMIT) + 0.5, 1);

	if (most && limit > most) {
		limit = most;
		buffer_printf(note(exchange), "%s was lowered to %s, the most that policy allows",
			      fields[field].name,
			      time ? duration_text(most).text : size_text(most * MIB).text);
	}
	json_add_number(request, time ? "timeout_ms" : "memory_mb", limit);
}

/* Appends a path without its leading "./". False if it is no string, or holds NUL. */
static bool read_path(struct json value, struct buffer *path)
{
	if (json_string(value, path) < 0 || strlen(path->data) != path->size)
		return false;
	while (path->size > 2 && starts_with(path->data, "./"))
		buffer_consume(path, 2);
	return true;
}

/* A file whose content is null is not placed. */
static bool add_files(struct exchange *exchange, struct buffer *request, struct json files)
{
	json_add_raw(request, "files", "{");
	for (struct json key, content = { 0 }; json_next(files, &key, &content);) {
		auto_buffer struct buffer path = { 0 };

		if (!read_path(key, &path))
			return exchange_refuse(exchange, BAD_BODY, "bad_request",
					       "a name in 'files' is no path");
		if (json_type(content) != JSON_NULL)
			add_member(request, path.data, content);
	}
	buffer_puts(request, "}");
	return true;
}

/* These are names, and snipd takes patterns. */
static bool add_fetch(struct exchange *exchange, struct buffer *request, struct json names)
{
	size_t count = 0;

	json_add_raw(request, "fetch", "[");
	FOR_EACH_ITEM(name, names) {
		auto_buffer struct buffer path = { 0 }, pattern = { 0 };

		if (!read_path(name, &path) || ++count > MAX_FETCHED)
			return exchange_refuse(exchange, BAD_BODY, "bad_request",
					       "'fetch_files' must be an array of at most %d paths",
					       MAX_FETCHED);
		for (size_t i = 0; i < path.size; i++) {
			buffer_puts(&pattern, strchr("*?[\\", path.data[i]) ? "\\" : "");
			buffer_add(&pattern, path.data + i, 1);
		}
		json_key(request, NULL);
		json_put_string(request, pattern.data, pattern.size);
	}
	buffer_puts(request, "]");
	return true;
}

/* In base64, since a test case may hold NUL. */
static bool add_stdin(struct exchange *exchange, struct buffer *request, struct json text)
{
	auto_buffer struct buffer bytes = { 0 };

	if (json_string(text, &bytes) < 0)
		return exchange_refuse(exchange, BAD_BODY, "bad_request",
				       "'stdin' holds half a surrogate pair");
	json_key(request, "stdin_base64");
	json_put_base64(request, bytes.data, bytes.size);
	return true;
}

static bool translate(struct exchange *exchange, struct json info, struct buffer *request)
{
	struct json values[FIELD_COUNT] = { 0 };

	if (!collect(exchange, values))
		return false;
	if (json_equals(values[LANGUAGE], "nodejs"))
		values[LANGUAGE] = (struct json){ "\"javascript\"", strlen("\"javascript\"") };
	add_member(request, "language", values[LANGUAGE]);
	add_member(request, "code", values[CODE]);

	struct json limits = limits_of(info, label_of(values[LANGUAGE]).text);
	double seconds = values[RUN_TIMEOUT].text ? real_of(values[RUN_TIMEOUT]) : 0;
	double megabytes = values[MEMORY_LIMIT].text ? real_of(values[MEMORY_LIMIT]) : 0;

	if (values[RUN_TIMEOUT].text && seconds <= 0)
		return exchange_refuse(exchange, BAD_BODY, "bad_request",
				       "'run_timeout' must be above zero");
	buffer_free(&exchange->notes);
	if (seconds > 0)
		add_limit(exchange, request, limits, RUN_TIMEOUT, seconds * 1000);
	if (megabytes > 0)
		add_limit(exchange, request, limits, MEMORY_LIMIT, megabytes);
	return (!values[STDIN].text || add_stdin(exchange, request, values[STDIN])) &&
	       (!values[FILES].text || add_files(exchange, request, values[FILES])) &&
	       (!values[FETCH_FILES].text || add_fetch(exchange, request, values[FETCH_FILES]));
}

static double seconds_of(struct json result, const char *field_ms)
{
	return strtod(reply_label(result, field_ms).text, NULL) / 1000;
}

static void add_run_result(struct buffer *out, struct json result)
{
	struct json status = json_get(result, "status");
	bool fault = json_get(result, "fault").text;
	bool late = json_equals(status, "timeout") || json_equals(status, "cpu_limit");
	double seconds = seconds_of(result, "duration_ms") - seconds_of(result, "cpu_wait_ms");

	json_add_raw(out, "run_result", "{");
	json_add_text(out, "status", fault ? "Error" : late ? "TimeLimitExceeded" : "Finished");
	json_key(out, "execution_time");
	buffer_printf(out, "%.6f", MAX(seconds, 0));
	if (fault || late)
		json_add_raw(out, "return_code", "null");
	else
		add_member(out, "return_code", json_get(result, "exit_code"));
	add_member(out, "stdout", json_get(result, "stdout"));
	add_member(out, "stderr", json_get(result, "stderr"));
	buffer_puts(out, "}");
}

/* Each file goes back under the name that it was asked for by. */
static void add_fetched(struct buffer *out, struct exchange *exchange, struct json files)
{
	struct json values[FIELD_COUNT] = { 0 };

	json_add_raw(out, "files", "{");
	if (files.text)
		collect(exchange, values);
	for (struct json key, content = { 0 }; json_next(files, &key, &content);) {
		FOR_EACH_ITEM(name, values[FETCH_FILES]) {
			auto_buffer struct buffer path = { 0 };

			if (read_path(name, &path) && json_equals(key, path.data)) {
				add_member(out, label_of(name).text, content);
				break;
			}
		}
	}
	buffer_puts(out, "}");
}

/* True if the refusal is for what the request holds, and has been answered as such. */
static bool refuse_body(struct exchange *exchange, struct json error)
{
	struct label code = reply_label(error, "code");
	bool large = same(code.text, "too_large");

	if (!large && !same(code.text, "bad_request") && !same(code.text, "unknown_language"))
		return false;
	exchange_refuse(exchange, large ? HTTP_TOO_LARGE : BAD_BODY, code.text, "%s",
			reply_label(error, "message").text);
	return true;
}

static void finish(struct exchange *exchange, struct json reply)
{
	struct json error = json_get(reply, "error"), cut = json_get(reply, "truncated");
	struct label message = reply_label(error.text ? error : reply, "message");
	bool ok = json_equals(json_get(reply, "status"), "ok");
	bool unjudged = error.text || json_get(reply, "fault").text;

	if (refuse_body(exchange, error))
		return;
	if (*message.text)
		buffer_puts(note(exchange), message.text);
	for (struct json what, amount = { 0 }; json_next(cut, &what, &amount);)
		buffer_printf(note(exchange), "%s passed policy's cap and was cut",
			      label_of(what).text);

	struct buffer *out = exchange_begin(exchange, MHD_HTTP_OK);
	json_add_text(out, "status", unjudged ? "SandboxError" : ok ? "Success" : "Failed");
	json_key(out, "message");
	json_put_string(out, exchange->notes.data, exchange->notes.size);
	json_add_raw(out, "compile_result", "null");
	if (error.text)
		json_add_raw(out, "run_result", "null");
	else
		add_run_result(out, reply);
	json_add_raw(out, "executor_pod_name", "null");
	add_fetched(out, exchange, json_get(reply, "files"));
	buffer_puts(out, "}\n");
}

const struct api fusion_api = {
	.translate = translate,
	.finish = finish,
	.bad_body = BAD_BODY,
	.retry = MHD_HTTP_GATEWAY_TIMEOUT,
	.fits_limits = true,
};
