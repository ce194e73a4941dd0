/* `snipctl mcp`: a Model Context Protocol server on stdin and stdout. */
#pragma once

#include "lib/options.h"

/* Returns the exit status once stdin has ended. */
int command_mcp(const struct options *options);
