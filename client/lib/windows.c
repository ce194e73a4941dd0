#include "lib/windows.h"

#include <iconv.h>
#include <unictype.h>
#include <unistr.h>

#include "lib/screen.h"

#define UTF8_MARK "\uFEFF"
/* `copy` ends a file with it when it joins several. */
#define CTRL_Z '\x1a'

bool is_plain_text(const char *data, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		unsigned char byte = (unsigned char)data[i];

		if (byte < ' ' && (byte < '\t' || byte > '\r') && byte != '\033')
			return false;
	}
	return true;
}

/* Binary data may begin like a mark, but then soon has a pair of bytes that is no character. */
static bool has_only_characters(const struct buffer *text)
{
	uint32_t unassigned = UC_CATEGORY_MASK_Cn | UC_CATEGORY_MASK_Co;
	ucs4_t character;

	for (const uint8_t *at = (const uint8_t *)text->data; (at = u8_next(&character, at));)
		if (character <= 0xffff && uc_is_general_category_withtable(character, unassigned))
			return false;
	return true;
}

static bool decode_utf16(const struct buffer *data, struct buffer *text)
{
	if (!starts_with(data->data, "\xff\xfe") && !starts_with(data->data, "\xfe\xff"))
		return false;

	iconv_t decoder = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)decoder == -1)
		die("read UTF-16: %s", strerror(errno));

	size_t left = data->size, room = left / 2 * 3;
	char *from = data->data, *to = buffer_room(text, room);
	bool whole = iconv(decoder, &from, &left, &to, &room) == 0;
	iconv_close(decoder);
	buffer_commit(text, (size_t)(to - text->data));
	return whole && has_only_characters(text);
}

/* An editor or a shell may have put one LF after the last CR. */
static bool lines_end_in_cr(const char *text, const char *end)
{
	if (end - text >= 2 && end[-2] == '\r' && end[-1] == '\n')
		end -= 2;
	return !memchr(text, '\n', (size_t)(end - text)) &&
	       memchr(text, '\r', (size_t)(end - text));
}

bool windows_to_unix(struct buffer *data)
{
	auto_buffer struct buffer decoded = { 0 };

	if (data->size == 0)
		return false;

	bool wide = decode_utf16(data, &decoded);
	const struct buffer *text = wide ? &decoded : data;
	const char *at = text->data, *end = at + text->size;

	if (starts_with(at, UTF8_MARK))
		at += strlen(UTF8_MARK);
	if (end - at > 1 && end[-1] == CTRL_Z)
		end--;
	if (!is_plain_text(at, (size_t)(end - at)))
		return false;

	bool only_cr = lines_end_in_cr(at, end);
	char *to = text->data;
	for (; at < end; at++)
		if (at[0] != '\r' || at[1] != '\n')
			*to++ = only_cr && *at == '\r' ? '\n' : *at;
	*to = '\0';

	size_t before = data->size, size = (size_t)(to - text->data);
	if (wide) {
		buffer_free(data);
		*data = decoded;
		decoded = (struct buffer){ 0 };
	}
	data->size = size;
	return wide || only_cr || size != before;
}
