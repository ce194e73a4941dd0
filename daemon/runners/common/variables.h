/* Which of a request's variables come too late for a started interpreter. Runs confined. */
#pragma once

#include <stdbool.h>

/* True if the loader or libc may have read `NAME=value` before a program's main. */
bool variable_matters_before_main(const char *assignment);

/*
 * True if an interpreter that started with the environment `before` must start again for
 * `NAME=value` to take effect. `was_read`: the caller knows that it was read, or cannot tell.
 */
bool variable_needs_restart(const char *assignment, char *const *before, bool was_read);
