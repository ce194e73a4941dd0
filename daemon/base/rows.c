#include "base/rows.h"

void row_add_texts(struct buffer *out, unsigned char type, const char *const *texts, size_t count)
{
	buffer_add(out, (unsigned char[]){ type, (unsigned char)count }, 2);
	for (size_t i = 0; i < count; i++)
		buffer_add(out, texts[i] ?: "", strlen(texts[i] ?: "") + 1);
}

bool row_next(struct rows *rows, struct row *row)
{
	if (rows->size < 2)
		return false;

	const char *at = rows->data + 2, *end = rows->data + rows->size;
	size_t count = (unsigned char)rows->data[1];
	row->type = (unsigned char)rows->data[0];
	for (size_t i = 0; i < ROW_TEXTS; i++) {
		row->text[i] = i < count ? at : "";
		if (i < count && !memchr(at, '\0', (size_t)(end - at)))
			return false;
		at += i < count ? strlen(at) + 1 : 0;
	}
	*rows = (struct rows){ at, (size_t)(end - at) };
	return true;
}

uint64_t row_number(const struct row *row, size_t index)
{
	return strtoull(row->text[index], NULL, 10);
}
