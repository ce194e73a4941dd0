/* The monitor's stderr. */
#pragma once

#include "wire/cause.h"

/* From now on a worker writes the lines, and those that it has no room for are counted. */
int log_start(void);

/* Gives it a moment to write what it has. */
void log_flush(void);

/* One line, with control characters replaced. Gives -EPERM, for a caller that fails. */
int log_line(const char *pattern, ...) printf_like(1);

/* Logs a failure of our own, and nothing else. */
void log_cause(const struct cause *why);
