/* The files that a template was made from. */
#pragma once

#include <stdbool.h>

/* Adds the interpreter and its libraries. True if any source has changed since it started. */
bool sources_finish(void);
