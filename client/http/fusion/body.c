#include "http/fusion/body.h"

#include "base/json_write.h"
#include "base/units.h"
#include "lib/reply.h"

/* Above any ceiling, and still exact in a double. */
#define HUGE_LIMIT 1e15
#define SECONDS "a number of seconds", JSON_NUMBER

static const struct field {
	const char *name, *kind;
	enum json_type type;
	const char *limit; /* snipd's name for it */
	uint64_t grace_ms; /* the original adds this, for a kernel to start in */
} fields[FIELD_COUNT] = {
	[LANGUAGE] = { "language", "a string", .type = JSON_STRING },
	[CODE] = { "code", "a string", .type = JSON_STRING },
	[STDIN] = { "stdin", "a string", .type = JSON_STRING },
	[RUN_TIMEOUT] = { "run_timeout", SECONDS, .limit = "timeout_ms" },
	[COMPILE_TIMEOUT] = { "compile_timeout", SECONDS, .limit = "compile_timeout_ms" },
	[CELLS] = { "cells", "an array of strings", .type = JSON_ARRAY },
	[KERNEL] = { "kernel", "a string", .type = JSON_STRING },
	[CELL_TIMEOUT] = { "cell_timeout", SECONDS },
	[TOTAL_TIMEOUT] = { "total_timeout", SECONDS, .limit = "timeout_ms", .grace_ms = 10000 },
	[MEMORY_LIMIT] = { "memory_limit_MB", "a number", JSON_NUMBER, .limit = "memory_mb" },
	[FILES] = { "files", "an object of paths and base64", .type = JSON_OBJECT },
	[FETCH_FILES] = { "fetch_files", "an array of paths", .type = JSON_ARRAY },
};

struct body body_of(const struct exchange *exchange)
{
	struct body body = { 0 };

	for (struct json key, value = { 0 }; json_next(exchange->fields, &key, &value);)
		for (size_t i = 0; i < FIELD_COUNT; i++)
			if (json_equals(key, fields[i].name) && json_type(value) != JSON_NULL)
				body.values[i] = value;
	return body;
}

bool body_requires(struct exchange *exchange, const struct body *body, enum body_field field)
{
	return json_type(body->values[field]) == fields[field].type ||
	       exchange_refuse(exchange, BAD_BODY, "bad_request", "'%s' must be %s",
			       fields[field].name, fields[field].kind);
}

bool body_allows(struct exchange *exchange, const struct body *body, enum body_field field)
{
	return !body->values[field].text || body_requires(exchange, body, field);
}

bool body_text(struct exchange *exchange, const struct body *body, enum body_field field,
	       struct buffer *text)
{
	return body_requires(exchange, body, field) &&
	       (json_string(body->values[field], text) >= 0 ||
		exchange_refuse(exchange, BAD_BODY, "bad_request",
				"'%s' holds half a surrogate pair", fields[field].name));
}

static uint64_t ceiling_of(struct json language, const char *limit)
{
	struct json tiers = json_get(language, "limits");
	char name[32];

	return reply_number(json_get(tiers, reply_label(language, "default_tier").text),
			    FORMAT(name, "max_%s", limit));
}

bool body_add_limit(struct exchange *exchange, struct buffer *request, const struct body *body,
		    enum body_field field, struct json language)
{
	const struct field *row = &fields[field];
	struct json number = body->values[field];
	bool time = field != MEMORY_LIMIT;

	if (json_type(number) != JSON_NUMBER)
		return body_allows(exchange, body, field);

	auto_free char *digits = must(strndup(number.text, number.size));
	double wanted = strtod(digits, NULL) * (time ? 1000 : 1);
	if (wanted <= 0)
		return !time || exchange_refuse(exchange, BAD_BODY, "bad_request",
						"'%s' must be above zero", row->name);

	uint64_t limit = (uint64_t)MAX(MIN(wanted, HUGE_LIMIT) + 0.5, 1);
	uint64_t most = ceiling_of(language, row->limit) ?: UINT64_MAX;
	if (limit > most)
		exchange_note(exchange, "%s was lowered to %s, the most that policy allows",
			      row->name,
			      time ? duration_text(most).text : size_text(most * MIB).text);
	json_add_number(request, row->limit, MIN(limit + row->grace_ms, most));
	return true;
}
