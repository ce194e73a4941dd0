/* Turns cells into the text of each format. */
#pragma once

#include "base/buffer.h"
#include "runners/sql/result.h"

struct layout {
	struct buffer out; /* whole lines, ready to be written */
	struct cell *cells;
	size_t columns;
	uint64_t line; /* 0 while the cells hold the columns' names */

	/* A table holds its first rows back, to learn how wide its columns are. */
	struct buffer held;
	size_t *widths;
	uint64_t drawn;
};

/* Each of these adds the current cells. */
void layout_csv(struct layout *layout);
void layout_markdown(struct layout *layout);
void layout_json(struct layout *layout);
void layout_table(struct layout *layout);

/* Draws the rows that a table holds, and the rule that closes it. */
void layout_release(struct layout *layout);
void layout_rule(struct layout *layout);
