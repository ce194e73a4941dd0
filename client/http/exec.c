/* POST /v1/exec. Only limits and the fields listed here reach snipd, which checks them. */
#include <microhttpd.h>

#include "base/json_write.h"
#include "http/apis.h"
#include "lib/limits.h"
#include "lib/reply.h"

#define MAX_ID_BYTES 256

static const struct field {
	const char *name;
	const char *why_not; /* NULL: it is passed on */
	unsigned status;
} fields[] = {
	{ .name = "language" },
	{ .name = "code" },
	{ .name = "tier" },
	{ .name = "stdin" },
	{ .name = "stdin_base64" },
	{ .name = "args" },
	{ .name = "env" },
	{ .name = "files" },
	{ .name = "fetch" },
	{ .name = "input" },
	{ .name = "database" },
	{ .name = "format" },
	{ .name = "buffered" },
	{ .name = "beside_files" },
	{ .name = "cases" },
	{ .name = "compare" },
	{ .name = "tolerance" },
	{ .name = "checker" },
	{ .name = "stop_on_failure" },
	{ "workspace", "send 'files' instead", MHD_HTTP_FORBIDDEN },
	{ "mounts", "send 'files' instead", MHD_HTTP_FORBIDDEN },
	{ "cwd", "it needs a workspace", MHD_HTTP_FORBIDDEN },
	{ "patch", "it needs a workspace", MHD_HTTP_FORBIDDEN },
	{ "session", "the gateway keeps no state", MHD_HTTP_BAD_REQUEST },
	{ "checkpoint", "the gateway keeps no state", MHD_HTTP_BAD_REQUEST },
	{ "restore", "the gateway keeps no state", MHD_HTTP_BAD_REQUEST },
	{ "recover", "the gateway keeps no state", MHD_HTTP_BAD_REQUEST },
	{ "background", "the gateway keeps no state", MHD_HTTP_BAD_REQUEST },
	{ "stream", "output comes with the result", MHD_HTTP_BAD_REQUEST },
	{ "stdin_open", "send 'stdin' instead", MHD_HTTP_BAD_REQUEST },
	{ "op", "this route is for 'exec' alone", MHD_HTTP_BAD_REQUEST },
};

static const struct {
	const char *code;
	unsigned status;
} refusals[] = {
	{ "bad_request", MHD_HTTP_BAD_REQUEST },
	{ "unknown_language", MHD_HTTP_BAD_REQUEST },
	{ "too_large", HTTP_TOO_LARGE },
	{ "forbidden", MHD_HTTP_FORBIDDEN },
	{ "unavailable", MHD_HTTP_NOT_IMPLEMENTED },
};

/* Gives the field's place among `fields` and then `limit_table`, or -ENOENT. */
static int find_field(struct json key, struct field *field)
{
	for (size_t i = 0; i < COUNT(fields) + limit_count; i++) {
		*field = i < COUNT(fields)
				 ? fields[i]
				 : (struct field){ .name = limit_table[i - COUNT(fields)].field };
		if (json_equals(key, field->name))
			return (int)i;
	}
	return -ENOENT;
}

/* True for a value that says what leaving the field out would. */
static bool is_default(const struct field *field, struct json value)
{
	if (same(field->name, "op") && json_equals(value, "exec"))
		return true;
	return json_type(value) == JSON_NULL ||
	       (json_type(value) == JSON_BOOL && !json_is_true(value));
}

static bool take_id(struct exchange *exchange)
{
	struct json id = json_get(exchange->fields, "id");
	int64_t number;

	if (json_type(id) == JSON_NULL)
		return true;
	if (id.size > MAX_ID_BYTES ||
	    (json_type(id) != JSON_STRING && json_integer(id, &number) < 0))
		return exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_request",
				       "'id' must be a string or an integer of at most %d bytes",
				       MAX_ID_BYTES);
	exchange->id = id;
	return true;
}

static bool translate(struct exchange *exchange, UNUSED struct json info, struct buffer *request)
{
	bool seen[COUNT(fields) + MAX_LIMITS] = { 0 }, seen_id = false;

	if (!take_id(exchange))
		return false;
	for (struct json key, value = { 0 }; json_next(exchange->fields, &key, &value);) {
		struct field field;
		int place = find_field(key, &field);

		if (place < 0 && !json_equals(key, "id"))
			return exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_request",
					       "unknown field '%.64s'", label_of(key).text);

		bool *met = place < 0 ? &seen_id : &seen[place];
		if (*met)
			return exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_request",
					       "the field '%s' is repeated", label_of(key).text);
		*met = true;
		if (place < 0)
			continue;
		if (!field.why_not)
			add_member(request, field.name, value);
		else if (!is_default(&field, value))
			return exchange_refuse(
				exchange, field.status,
				field.status == MHD_HTTP_FORBIDDEN ? "forbidden" : "bad_request",
				"'%s' cannot be used over HTTP: %s", field.name, field.why_not);
	}
	return true;
}

static unsigned status_of(struct json reply)
{
	struct json code = json_get(json_get(reply, "error"), "code");

	for (size_t i = 0; i < COUNT(refusals); i++)
		if (json_equals(code, refusals[i].code))
			return refusals[i].status;
	return code.text ? MHD_HTTP_INTERNAL_SERVER_ERROR : MHD_HTTP_OK;
}

static void finish(struct exchange *exchange, struct json reply)
{
	struct buffer *out = exchange_begin(exchange, status_of(reply));

	for (struct json key, value = { 0 }; json_next(reply, &key, &value);)
		if (!json_equals(key, "id"))
			add_member(out, label_of(key).text, value);
	buffer_puts(out, "}\n");
}

const struct api exec_api = {
	.translate = translate,
	.finish = finish,
	.bad_body = MHD_HTTP_BAD_REQUEST,
	.retry = MHD_HTTP_SERVICE_UNAVAILABLE,
};
