/* What a model is told of the tools that run code. */
#pragma once

#include "mcp/tool.h"

void describe_repl(struct buffer *text, const struct tool *tool);
