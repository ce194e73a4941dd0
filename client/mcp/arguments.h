/* Hosts and models send untidy arguments. Where the meaning is plain, this puts them right. */
#pragma once

#include "mcp/tool.h"

bool argument_is_offered(const struct tool *tool, const struct argument *argument);

/* Sets the order's `arguments` to those that count, and hands each to its `take`. */
int arguments_take(const struct tool *tool, struct json given, struct order *order);

/* A `tidy` for code that is wholly one fenced block. */
bool argument_unfence(struct json code, struct buffer *out);
