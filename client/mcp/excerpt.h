/* Pieces of a long text, cut between characters, and the tool read_output that serves them. */
#pragma once

#include "mcp/tool.h"

struct room {
	size_t bytes, lines;
};

/* How many bytes from the start, and from the end, fit. */
size_t excerpt_head(const char *text, size_t size, struct room room);
size_t excerpt_tail(const char *text, size_t size, struct room room);

/* Appends "line 7", or "line 7, column 30", as read_output takes them. */
void excerpt_name_place(struct buffer *out, const struct buffer *text, size_t offset);

int excerpt_call(const struct tool *tool, struct order *order);
