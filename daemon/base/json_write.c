#include "base/json_write.h"

#include <inttypes.h>
#include <resolv.h>
#include <unistr.h>

static void put_escape(struct buffer *out, uint8_t byte)
{
	static const char plain[] = "\"\\\n\r\t", named[] = "\"\\nrt", hex[] = "0123456789abcdef";
	const char *found = byte ? strchr(plain, byte) : NULL;

	if (found)
		buffer_add(out, (char[]){ '\\', named[found - plain] }, 2);
	else
		buffer_add(out, (char[]){ '\\', 'u', '0', '0', hex[byte >> 4], hex[byte & 15] }, 6);
}

void json_put_string(struct buffer *out, const char *data, size_t size)
{
	const uint8_t *bytes = (const uint8_t *)(size ? data : "");
	size_t copied = 0;

	buffer_room(out, size + 2);
	buffer_puts(out, "\"");
	for (size_t i = 0; i < size;) {
		uint8_t byte = bytes[i];
		ucs4_t character;

		if (byte >= 0x20 && byte < 0x7f && byte != '"' && byte != '\\') {
			i++;
			continue;
		}
		size_t length = (size_t)u8_mbtouc(&character, bytes + i, size - i);
		if (byte < 0x80 || character == 0xfffd) {
			buffer_add(out, bytes + copied, i - copied);
			copied = i + length;
			if (byte < 0x80)
				put_escape(out, byte);
			else
				buffer_puts(out, "\uFFFD");
		}
		i += length;
	}
	buffer_add(out, bytes + copied, size - copied);
	buffer_puts(out, "\"");
}

void json_put_base64(struct buffer *out, const void *data, size_t size)
{
	size_t length = (size + 2) / 3 * 4;

	buffer_puts(out, "\"");
	b64_ntop(data, size, buffer_room(out, length + 1), length + 1);
	buffer_commit(out, length);
	buffer_puts(out, "\"");
}

void json_key(struct buffer *out, const char *key)
{
	if (out->size && !strchr("{[:\n", out->data[out->size - 1]))
		buffer_puts(out, ",");
	if (key) {
		json_put_string(out, key, strlen(key));
		buffer_puts(out, ":");
	}
}

void json_add_raw(struct buffer *out, const char *key, const char *raw)
{
	json_key(out, key);
	buffer_puts(out, raw);
}

void json_add_text(struct buffer *out, const char *key, const char *text)
{
	json_key(out, key);
	json_put_string(out, text, strlen(text));
}

void json_add_number(struct buffer *out, const char *key, uint64_t number)
{
	json_key(out, key);
	buffer_printf(out, "%" PRIu64, number);
}

void json_add_bool(struct buffer *out, const char *key, bool value)
{
	json_add_raw(out, key, value ? "true" : "false");
}

void json_add_ms(struct buffer *out, const char *key, uint64_t us)
{
	json_key(out, key);
	buffer_printf(out, "%" PRIu64 ".%03" PRIu64, us / 1000, us % 1000);
}
