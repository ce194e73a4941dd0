/* Flat lists: each row is a type and a few strings. They hold no pointer, so they can be sent. */
#pragma once

#include "base/buffer.h"

#define ROW_TEXTS 14

/* A text that the row does not have is "". */
struct row {
	unsigned char type;
	const char *text[ROW_TEXTS];
};

/* A number as a text, which lasts to the end of the block. */
#define DECIMAL(number) FORMAT((char[24]){ 0 }, "%ju", (uintmax_t)(number))

/* The arguments for a function that takes an array of texts and its length. */
#define TEXTS(...)                                                                                 \
	(const char *const[]){ __VA_ARGS__ },                                                      \
		sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(char *)

/* NULL counts as "". */
#define row_add(out, type, ...) row_add_texts(out, type, TEXTS(__VA_ARGS__))
void row_add_texts(struct buffer *out, unsigned char type, const char *const *texts, size_t count);

/* The rows that have yet to be read. */
struct rows {
	const char *data;
	size_t size;
};

/* False at the end, or at a row that is not whole. */
bool row_next(struct rows *rows, struct row *row);

uint64_t row_number(const struct row *row, size_t index);

/* Steps `each`, which it declares, through the rows of one type. */
#define FOR_EACH_ROW(each, all, wanted)                                                            \
	for (struct rows each##_rest = (all); each##_rest.size; each##_rest.size = 0)              \
		for (struct row each; row_next(&each##_rest, &(each));)                            \
			if ((each).type == (wanted))
