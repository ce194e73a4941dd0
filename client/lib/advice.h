/* Says what would have helped a run that failed. */
#pragma once

#include "base/json_read.h"

struct failed_run {
	struct json request, result;
	struct json one_case; /* the item of the result's `cases` to advise on, if any */
	struct json info;   /* the reply to `info`; if it is absent, no ceiling or tier is named */
	const char *errors; /* the end of stderr if it was streamed, else NULL */
	bool by_model; /* the reader sets only `timeout_ms` and `memory_mb`, and has no flags */
	const char *write_tier; /* which that reader has through the tool repl_write, or NULL */
	bool may_look;          /* advice may show which files the host has */
	bool tells_verdict;     /* which the caller has left out of stderr */
	bool cut;               /* it fails the command, whatever its exit code */
};

/*
 * Appends a line for each denial, and one that starts with "hint:" if stderr suggests that the
 * run tried the network or a write. A run that succeeded gets nothing, or if it was cut its limits.
 */
void advice_append(struct buffer *out, const struct failed_run *run);

/*
 * The size of the last line of `errors`, if that is snipd's verdict that the run reached a limit,
 * or else 0. Advice can tell it in the reader's terms. Without `result` this goes by its wording.
 */
size_t advice_verdict_size(const struct buffer *errors, struct json result);

/* Says what advice_append() would, on stderr. */
void advice_note(const struct failed_run *run);
