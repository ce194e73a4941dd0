#include "http/exchange.h"

#include <stdarg.h>

#include "base/json_write.h"

struct buffer *exchange_begin(struct exchange *exchange, unsigned status)
{
	exchange->status = status;
	buffer_free(&exchange->answer);
	buffer_puts(&exchange->answer, "{");
	if (exchange->id.text)
		add_member(&exchange->answer, "id", exchange->id);
	return &exchange->answer;
}

bool exchange_refuse(struct exchange *exchange, unsigned status, const char *code,
		     const char *pattern, ...)
{
	struct buffer *out = exchange_begin(exchange, status);
	char message[1024];
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(message, sizeof(message), pattern, args);
	va_end(args);
	json_add_raw(out, "error", "{");
	json_add_text(out, "code", code);
	json_add_text(out, "message", message);
	buffer_puts(out, "}}\n");
	return false;
}

void exchange_note(struct exchange *exchange, const char *pattern, ...)
{
	auto_free char *sentence = NULL;
	va_list args;

	va_start(args, pattern);
	int size = vasprintf(&sentence, pattern, args);
	va_end(args);
	buffer_puts(&exchange->notes, exchange->notes.size ? "; " : "");
	buffer_puts(&exchange->notes, must(size < 0 ? NULL : sentence));
}

void add_member(struct buffer *out, const char *key, struct json value)
{
	json_key(out, key);
	buffer_add(out, value.text, value.size);
	/* In checked JSON a line break can only be white space. */
	for (char *at = out->data + out->size - value.size; (at = strchr(at, '\n'));)
		*at = ' ';
}
