/* A session runner's side of "In a session" in ../README.md. Runs confined, as the run's user. */
#pragma once

#include "runners/common/job.h"

/*
 * Waits for the next call, and takes over its stdin, stdout and stderr. The first time, it says
 * that the runner is ready, and enters the working directory. The job lasts until call_end().
 */
const struct job *call_begin(void);

/* Returns once the next call has come, and takes nothing of it. Any thread may wait. */
void call_await(void);

/*
 * Gives the environment the call's variables until call_end(), which puts back what `look_up`
 * found. `changed` may be NULL.
 */
void call_export(char *(*look_up)(const char *name), void (*changed)(const char *name));

/* A file with the source, until call_end(). It has the job's name if there is room for it. */
const char *call_source_file(void);

/* False in a fork, which must exit rather than answer for its parent. */
bool call_is_ours(void);

/* Flushes C's streams and answers the call. */
void call_end(int exit_code);
