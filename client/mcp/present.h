/* Shapes snipd's replies for a model: the same facts as text and as structure, cut to fit. */
#pragma once

#include "lib/advice.h"

/* The JSON schema of `structuredContent`. */
extern const char present_schema[];

/* Each appends the members of a tool's result. */
void present_result(struct buffer *out, const struct failed_run *run);
void present_refusal(struct buffer *out, const char *code, const char *message);
