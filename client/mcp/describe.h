/* What a model is told of the tools. */
#pragma once

#include "mcp/tool.h"

void describe_repl(struct buffer *text, const struct tool *tool);
void describe_read(struct buffer *text, const struct tool *tool);
void describe_apply(struct buffer *text, const struct tool *tool);
