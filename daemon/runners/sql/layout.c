#include "runners/sql/layout.h"

#include "base/json_read.h"
#include "base/json_write.h"

#include <uniwidth.h>

#define MAX_HELD_BYTES (4 * MIB)
/* A longer value overhangs its column, so that it does not pad every other row. */
#define MAX_COLUMN_WIDTH 200

/* One cell in `held`, followed by its text. */
struct held_cell {
	size_t size, width;
	size_t right_aligned;
};

static void put_repeated(struct buffer *out, char byte, size_t count)
{
	memset(buffer_room(out, count), byte, count);
	buffer_commit(out, count);
}

/* As in PostgreSQL's COPY, NULL is nothing and the empty string is quoted. */
static void put_csv(struct buffer *out, const struct cell *cell)
{
	bool quoted = cell->size == 0;

	if (cell->kind == CELL_NULL)
		return;
	for (size_t i = 0; i < cell->size && !quoted; i++)
		quoted = cell->data[i] == ',' || cell->data[i] == '"' ||
			 (uint8_t)cell->data[i] < ' ';
	if (!quoted) {
		buffer_add(out, cell->data, cell->size);
		return;
	}
	char *start = buffer_room(out, 2 * cell->size + 2), *at = start;
	*at++ = '"';
	for (size_t i = 0; i < cell->size; i++) {
		if (cell->data[i] == '"')
			*at++ = '"';
		*at++ = cell->data[i];
	}
	*at++ = '"';
	buffer_commit(out, (size_t)(at - start));
}

void layout_csv(struct layout *layout)
{
	for (size_t i = 0; i < layout->columns; i++) {
		put_csv(&layout->out, &layout->cells[i]);
		buffer_add(&layout->out, i + 1 < layout->columns ? "," : "\n", 1);
	}
}

/* Keeps a value within its own cell and line. */
static void put_visible(struct buffer *out, const struct cell *cell, bool markdown)
{
	if (cell->kind == CELL_NULL) {
		buffer_puts(out, "NULL");
		return;
	}
	for (size_t i = 0; i < cell->size; i++) {
		char byte = cell->data[i];

		if (byte == '\n')
			buffer_puts(out, markdown ? "<br>" : "\\n");
		else if (byte == '\t' || byte == '\r')
			buffer_puts(out, byte == '\t' ? "\\t" : "\\r");
		else if ((uint8_t)byte < ' ' || byte == 0x7f)
			buffer_printf(out, "\\x%02X", byte);
		else if (markdown && strchr("\\|<", byte))
			buffer_add(out, (char[]){ '\\', byte }, 2);
		else
			buffer_add(out, &byte, 1);
	}
}

void layout_markdown(struct layout *layout)
{
	for (size_t i = 0; i < layout->columns; i++) {
		buffer_puts(&layout->out, i ? " | " : "| ");
		put_visible(&layout->out, &layout->cells[i], true);
	}
	buffer_puts(&layout->out, " |\n");
	for (size_t i = 0; layout->line == 0 && i <= layout->columns; i++)
		buffer_puts(&layout->out, i < layout->columns ? "| --- " : "|\n");
}

static void put_literal(struct buffer *out, const struct cell *cell)
{
	size_t sign = cell->size > 1 && cell->data[0] == '-';
	struct json checked;

	/* DuckDB writes a DECIMAL(2, 2) as -.50. */
	if (cell->size > 1 && cell->data[sign] == '.')
		buffer_printf(out, "%s0%.*s", sign ? "-" : "", (int)(cell->size - sign),
			      cell->data + sign);
	else if (json_parse(cell->data, cell->size, &checked, NULL) == 0)
		buffer_add(out, cell->data, cell->size);
	else
		json_put_string(out, cell->data, cell->size);
}

void layout_json(struct layout *layout)
{
	struct buffer *out = &layout->out;

	buffer_puts(out, layout->line ? "row [" : "columns [");
	for (size_t i = 0; i < layout->columns; i++) {
		const struct cell *cell = &layout->cells[i];

		json_key(out, NULL);
		if (cell->kind == CELL_NULL)
			buffer_puts(out, "null");
		else if (cell->kind == CELL_BLOB)
			json_put_base64(out, cell->data, cell->size);
		else if (cell->kind == CELL_LITERAL)
			put_literal(out, cell);
		else
			json_put_string(out, cell->data, cell->size);
	}
	buffer_puts(out, "]\n");
}

void layout_table(struct layout *layout)
{
	struct buffer *held = &layout->held;

	for (size_t i = 0; i < layout->columns; i++) {
		struct held_cell cell = { .right_aligned = layout->cells[i].kind == CELL_LITERAL };
		size_t header = held->size, text = header + sizeof(cell);

		buffer_add(held, &cell, sizeof(cell));
		put_visible(held, &layout->cells[i], false);
		cell.size = held->size - text;
		cell.width = (size_t)u8_width((uint8_t *)held->data + text, cell.size, "UTF-8");
		memcpy(held->data + header, &cell, sizeof(cell));
		layout->widths[i] = MAX(layout->widths[i], MIN(cell.width, MAX_COLUMN_WIDTH));
	}
	if (held->size > MAX_HELD_BYTES)
		layout_release(layout);
}

void layout_rule(struct layout *layout)
{
	for (size_t i = 0; i < layout->columns; i++) {
		buffer_puts(&layout->out, "+");
		put_repeated(&layout->out, '-', layout->widths[i] + 2);
	}
	buffer_puts(&layout->out, "+\n");
}

/* Returns where the next held row starts. */
static size_t draw_row(struct layout *layout, size_t at)
{
	struct buffer *out = &layout->out;
	struct held_cell cell;

	for (size_t i = 0; i < layout->columns; i++) {
		memcpy(&cell, layout->held.data + at, sizeof(cell));
		size_t padding = MAX(layout->widths[i], cell.width) - cell.width;

		buffer_puts(out, "|");
		put_repeated(out, ' ', 1 + (cell.right_aligned ? padding : 0));
		buffer_add(out, layout->held.data + at + sizeof(cell), cell.size);
		put_repeated(out, ' ', 1 + (cell.right_aligned ? 0 : padding));
		at += sizeof(cell) + cell.size;
	}
	buffer_puts(out, "|\n");
	return at;
}

void layout_release(struct layout *layout)
{
	for (size_t at = 0; at < layout->held.size; layout->drawn++) {
		if (layout->drawn <= 1)
			layout_rule(layout);
		at = draw_row(layout, at);
	}
	buffer_free(&layout->held);
}
