/* Shapes snipd's replies for a model: the same facts as text and as structure, cut to fit. */
#pragma once

#include "lib/advice.h"
#include "mcp/drafts.h"

/* The JSON schema of `structuredContent`: for a run, and for changes that were applied. */
extern const char present_schema[], present_applied_schema[];

/* Each appends the members of a tool's result. `draft` may be NULL. */
void present_result(struct buffer *out, const struct failed_run *run, struct draft *draft);
void present_text(struct buffer *out, const struct buffer *text, const struct buffer *structure);
void present_refusal(struct buffer *out, const char *code, const char *message);
