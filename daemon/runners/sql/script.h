/* A snippet of SQL with what the request said about it. Every engine's runner starts here. */
#pragma once

#include "base/buffer.h"
#include "runners/common/job.h"
#include "runners/sql/result.h"

struct script {
	const char *file;
	struct buffer text;
	enum format format;
	const char *database; /* a file, or NULL */
	bool read_only;
};

/* Parks until the snippet arrives, and sets up its results. Exits if it cannot be run. */
struct script script_wait(const char *engine);

/* The steps of that, which a session takes one by one. The job's variables must be set. */
void script_set_up(void);
void script_load(struct script *script, const struct job *job, const char *file);
void script_check_database(const char *path, const char *engine);

/* How a run ends early: exit(), unless a session has put its own here. It does not return. */
extern void (*script_exit)(int code);

/* Ends the run with exit code 1. */
_Noreturn void script_fail(const char *pattern, ...) printf_like(1);
