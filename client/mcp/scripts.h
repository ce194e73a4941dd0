/*
 * A draft belongs to one session, and a session to one language. A model expects Python to see what
 * the shell wrote, so the shared draft is a shell session, which starts the other interpreters.
 */
#pragma once

#include "base/json_read.h"

bool scripts_can_run(const char *language);

/* Appends the shell's code that runs `code`, in such a language, and the `files` that it needs. */
void scripts_wrap(struct buffer *out, struct buffer *files, const char *language,
		  const struct buffer *code);
