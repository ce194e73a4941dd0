/* A snippet of SQL with what the request said about it. Every engine's runner starts here. */
#pragma once

#include "base/buffer.h"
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

/* Ends the run with exit code 1. */
_Noreturn void script_fail(const char *pattern, ...) printf_like(1);
