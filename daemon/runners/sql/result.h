/* Where the rows of a query go: to stdout as text, or to the report as `tables`. */
#pragma once

#include "base/util.h"

enum format {
	FORMAT_CSV,
	FORMAT_TABLE,
	FORMAT_MARKDOWN,
	FORMAT_JSON,
};

enum cell_kind {
	CELL_NULL,
	CELL_TEXT,
	CELL_LITERAL, /* a number or a boolean; still text in JSON if it is no JSON, such as NaN */
	CELL_BLOB,
};

struct cell {
	enum cell_kind kind;
	const char *data;
	size_t size;
};

static inline struct cell cell_of(enum cell_kind kind, const char *text)
{
	return (struct cell){ kind, text, strlen(text) };
}

/* Chooses the format of all results, by name. */
int result_open(const char *name, enum format *chosen);

/* Writes out all that is left. result_open() may follow. */
void result_close(void);

/* Starts a result. Returns `columns` cells, to fill with the names and then with each row. */
struct cell *result_begin(size_t columns);

/* Takes what the cells hold now. */
void result_add(void);

/* Ends the result, if one was begun, and writes all of it out. */
void result_end(void);
