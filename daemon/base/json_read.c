#include "base/json_read.h"

#include <cjson/cJSON.h>
#include <resolv.h>
#include <unistr.h>

struct scanner {
	const char *at, *end, *why;
	bool checked; /* json_parse() has accepted this text */
};

static bool fail(struct scanner *s, const char *why)
{
	s->why = s->at == s->end ? "it ends too soon" : why;
	return false;
}

static bool eat(struct scanner *s, const char *any_of)
{
	if (s->at == s->end || *s->at == '\0' || !strchr(any_of, *s->at))
		return false;
	s->at++;
	return true;
}

static bool eat_all(struct scanner *s, const char *any_of)
{
	const char *start = s->at;

	while (eat(s, any_of))
		;
	return s->at > start;
}

static bool eat_word(struct scanner *s, const char *word)
{
	size_t length = strlen(word);

	if ((size_t)(s->end - s->at) < length || memcmp(s->at, word, length) != 0)
		return false;
	s->at += length;
	return true;
}

static void skip_space(struct scanner *s)
{
	eat_all(s, " \t\r\n");
}

/* Seeks a quote that no backslash escapes. Each look-up in a reply passes all its output. */
static bool skip_string(struct scanner *s)
{
	for (const char *quote; (quote = memchr(s->at, '"', (size_t)(s->end - s->at)));) {
		const char *backslashes = quote;

		while (backslashes > s->at && backslashes[-1] == '\\')
			backslashes--;
		s->at = quote + 1;
		if ((quote - backslashes) % 2 == 0)
			return true;
	}
	return false;
}

static bool scan_string(struct scanner *s)
{
	if (!eat(s, "\""))
		return fail(s, "expected a name in double quotes");
	if (s->checked)
		return skip_string(s);
	while (s->at < s->end && (unsigned char)*s->at >= 0x20) {
		char c = *s->at++;

		if (c == '"')
			return true;
		if (c != '\\' || eat(s, "\"\\/bfnrt"))
			continue;
		if (!eat(s, "u"))
			return fail(s, "unknown escape in a string");
		for (int i = 0; i < 4; i++)
			if (!eat(s, "0123456789abcdefABCDEF"))
				return fail(s, "\\u needs four hex digits");
	}
	return fail(s, "a control character in a string must be escaped");
}

static bool scan_number(struct scanner *s)
{
	static const char digits[] = "0123456789";

	eat(s, "-");
	if (!eat(s, "0") && !eat_all(s, digits))
		return fail(s, "expected a value");
	if (eat(s, ".") && !eat_all(s, digits))
		return fail(s, "expected a digit");
	if (!eat(s, "eE"))
		return true;
	eat(s, "+-");
	return eat_all(s, digits) || fail(s, "expected a digit");
}

/* From just inside an array or object that is known to be sound, to just past it. */
static bool skip_container(struct scanner *s)
{
	for (size_t depth = 1; s->at < s->end;) {
		char c = *s->at++;

		if (c == '"' && !skip_string(s))
			return false;
		depth += c == '{' || c == '[';
		if ((c == '}' || c == ']') && --depth == 0)
			return true;
	}
	return false;
}

static bool scan_value(struct scanner *s, int depth)
{
	if (s->at < s->end && *s->at == '"')
		return scan_string(s);
	if (!eat(s, "{["))
		return eat_word(s, "true") || eat_word(s, "false") || eat_word(s, "null") ||
		       scan_number(s);
	if (s->checked)
		return skip_container(s);

	bool object = s->at[-1] == '{';
	if (depth == JSON_MAX_DEPTH)
		return fail(s, "it is nested more than 128 deep");
	skip_space(s);
	if (eat(s, object ? "}" : "]"))
		return true;
	do {
		skip_space(s);
		if (object) {
			if (!scan_string(s))
				return false;
			skip_space(s);
			if (!eat(s, ":"))
				return fail(s, "expected ':'");
			skip_space(s);
		}
		if (!scan_value(s, depth + 1))
			return false;
		skip_space(s);
	} while (eat(s, ","));
	return eat(s, object ? "}" : "]") ||
	       fail(s, object ? "expected ',' or '}'" : "expected ',' or ']'");
}

static bool scan_span(struct scanner *s, struct json *value)
{
	skip_space(s);
	const char *start = s->at;
	if (!scan_value(s, 0))
		return false;
	*value = (struct json){ start, (size_t)(s->at - start) };
	skip_space(s);
	return true;
}

int json_parse(const char *text, size_t size, struct json *value, struct json_fault *fault)
{
	text = size ? text : "";
	struct scanner s = { text, text + size, .checked = false };
	const char *invalid = (const char *)u8_check((const uint8_t *)text, size);
	struct json found;

	if (invalid) {
		s.at = invalid;
		fail(&s, "invalid UTF-8");
	} else if (scan_span(&s, &found) && (s.at == s.end || fail(&s, "text after the value"))) {
		*value = found;
		return 0;
	}
	if (fault)
		*fault = (struct json_fault){ s.why, (size_t)(s.at - text) };
	return -EINVAL;
}

enum json_type json_type(struct json value)
{
	switch (value.text ? *value.text : 'n') {
	case 'n':
		return JSON_NULL;
	case 't':
	case 'f':
		return JSON_BOOL;
	case '"':
		return JSON_STRING;
	case '[':
		return JSON_ARRAY;
	case '{':
		return JSON_OBJECT;
	default:
		return JSON_NUMBER;
	}
}

bool json_is_true(struct json value)
{
	return value.text && *value.text == 't';
}

bool json_next(struct json container, struct json *key, struct json *value)
{
	enum json_type type = json_type(container);
	struct json name = { 0 };

	if (type != JSON_OBJECT && type != JSON_ARRAY)
		return false;
	struct scanner s = { value->text ? value->text + value->size : container.text + 1,
			     container.text + container.size, .checked = true };
	skip_space(&s);
	eat(&s, ",");
	if (type == JSON_OBJECT && !(scan_span(&s, &name) && eat(&s, ":")))
		return false;
	if (key)
		*key = name;
	return scan_span(&s, value);
}

struct json json_get(struct json object, const char *name)
{
	for (struct json key, value = { 0 }; json_next(object, &key, &value);)
		if (json_equals(key, name))
			return value;
	return (struct json){ 0 };
}

bool json_equals(struct json value, const char *text)
{
	auto_buffer struct buffer decoded = { 0 };
	size_t length = strlen(text);

	/* No character is spelled with more than six. */
	return value.size <= 6 * length + 2 && json_string(value, &decoded) == 0 &&
	       decoded.size == length && memcmp(decoded.data, text, length) == 0;
}

/* Decodes the inside of a string that holds no \u0000. */
static int decode_piece(const char *start, const char *end, struct buffer *out)
{
	auto_buffer struct buffer quoted = { 0 };
	size_t size = (size_t)(end - start);

	if (!memchr(start, '\\', size)) {
		buffer_add(out, start, size);
		return 0;
	}
	buffer_puts(&quoted, "\"");
	buffer_add(&quoted, start, size);
	buffer_puts(&quoted, "\"");
	cJSON *item = cJSON_ParseWithLength(quoted.data, quoted.size);
	if (!item)
		return -EILSEQ;
	buffer_free(&quoted);
	buffer_puts(out, item->valuestring);
	cJSON_Delete(item);
	return 0;
}

int json_string(struct json value, struct buffer *out)
{
	if (json_type(value) != JSON_STRING)
		return -EINVAL;

	const char *start = value.text + 1, *end = value.text + value.size - 1;
	for (const char *at = start; (at = memchr(at, '\\', (size_t)(end - at))); at += 2) {
		if (at[1] != 'u' || memcmp(at + 2, "0000", 4) != 0)
			continue;
		TRY(decode_piece(start, at, out));
		buffer_add(out, "", 1);
		start = at + 6;
	}
	return decode_piece(start, end, out);
}

int json_base64(struct json value, struct buffer *out)
{
	auto_buffer struct buffer text = { 0 };

	TRY(json_string(value, &text));
	size_t most = text.size / 4 * 3 + 3;
	int size = b64_pton(text.data, (uint8_t *)buffer_room(out, most), most);
	bool valid = size >= 0 && strlen(text.data) == text.size;
	buffer_commit(out, valid ? (size_t)size : 0);
	return valid ? 0 : -EILSEQ;
}

int json_integer(struct json value, int64_t *number)
{
	if (json_type(value) != JSON_NUMBER)
		return -EINVAL;

	/* A long double holds every 64-bit integer exactly. */
	auto_free char *text = must(strndup(value.text, value.size));
	long double real = strtold(text, NULL);
	if (real < (long double)INT64_MIN || real > (long double)INT64_MAX)
		return -ERANGE;
	if (real != (long double)(int64_t)real)
		return -EINVAL;
	*number = (int64_t)real;
	return 0;
}
