/* How a pure runner begins and ends. Runs confined, as the run's user. */
#pragma once

#include "runners/common/job.h"

/*
 * Loads the filter in /snip/wall on all of this process's threads, and only then waits for the job.
 * Its `source` and `input` are never NULL.
 */
struct job wall_enter(void);

/* Reports the JSON that was emitted. If that is NULL or empty, the run fails. */
_Noreturn void wall_succeed(const char *value);
_Noreturn void wall_fail(const char *message);

/* A snippet's bytes as part of a message: NUL is spelled out, lest it cut off what follows. */
char *wall_text(const char *data, size_t size);
