/*
 * Reads JSON that anyone may have written. Never linked into the monitor.
 *
 * cJSON alone accepts text that is not JSON, cuts strings at \u0000, rounds large integers and
 * spends 64 bytes on every element. So a value here is a span of checked text: it can be passed
 * on digit for digit, and cJSON decodes only the strings that are asked for.
 */
#pragma once

#include "base/buffer.h"

#define JSON_MAX_DEPTH 128

/* One value, borrowed from the checked text. `text` is NULL for one that is absent. */
struct json {
	const char *text;
	size_t size;
};

enum json_type {
	JSON_NULL, /* or absent */
	JSON_BOOL,
	JSON_NUMBER,
	JSON_STRING,
	JSON_ARRAY,
	JSON_OBJECT,
};

struct json_fault {
	const char *why;
	size_t offset;
};

/* Checks that `text` is exactly one value, by RFC 8259, in UTF-8. `fault` may be NULL. */
int json_parse(const char *text, size_t size, struct json *value, struct json_fault *fault);

enum json_type json_type(struct json value);
bool json_is_true(struct json value);

/* Steps through an object, or an array (`key` may be NULL). `value` starts out zeroed. */
bool json_next(struct json container, struct json *key, struct json *value);

/* The first member of that name; absent if there is none, or if `object` is no object. */
struct json json_get(struct json object, const char *name);

/* True if `value` is a string that equals `text`. */
bool json_equals(struct json value, const char *text);

/*
 * Appends a string's bytes, NUL included, or the bytes that its base64 stands for.
 * -EINVAL: it is no string. -EILSEQ: half a surrogate pair, or bad base64.
 */
int json_string(struct json value, struct buffer *out);
int json_base64(struct json value, struct buffer *out);

/* -EINVAL: it is no whole number (5.0 and 1e3 are). -ERANGE: it does not fit. */
int json_integer(struct json value, int64_t *number);
