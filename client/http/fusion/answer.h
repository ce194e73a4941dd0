/* What the answers of SandboxFusion's API share. Its clients accept only its own status words. */
#pragma once

#include "http/exchange.h"

/* Starts the answer to a result, or to a refusal by policy. NULL if it has answered another. */
struct buffer *answer_begin(struct exchange *exchange, struct json reply);

/* Adds how a run or a compilation ended, or null. */
void answer_add_command(struct buffer *out, const char *key, struct json result);

/* Adds `files`, `message` and `status`, which is Success only if `whole` and nothing was cut. */
void answer_end(struct exchange *exchange, struct json reply, bool whole);
