/* Says why a case was not accepted. */
#pragma once

#include "lib/advice.h"
#include "lib/reply.h"

/* A few words for its row, not yet quoted. They may be none. */
struct label reason_in_brief(struct json result);

/* Appends a paragraph on `result`, which is one of the cases of `run`. */
void reason_in_full(struct buffer *out, const char *name, const struct failed_run *run,
		    struct json result);
