/*
 * Guesses from the wording of a failed run's stderr. The snippet wrote that, so they are marked as
 * guesses and quote at most a plain name.
 */
#pragma once

#include "lib/failure.h"

/* Appends a line that starts with "hint:" for each. */
void hints_append(struct buffer *out, const struct failure *f, const char *errors);

/* True if it timed out, and more time would not have helped. */
bool hints_waited_for_network(const struct failure *f, const char *errors);
