/* Shapes snipd's replies for a model: the same facts as text and as structure, cut to fit. */
#pragma once

#include "lib/advice.h"
#include "mcp/drafts.h"
#include "mcp/transcript.h"

/* The JSON schema of `structuredContent`: for a run, and for changes that were applied. */
extern const char present_schema[], present_applied_schema[];

struct outcome {
	struct failed_run run;
	const struct transcript *transcript;
	struct draft *draft;                  /* may be NULL */
	const struct buffer *remarks, *files; /* lines for the model */
};

/* Each appends the members of a tool's result. `structure` may be NULL. */
void present_result(struct buffer *out, const struct outcome *outcome);
void present_text(struct buffer *out, const struct buffer *text, const struct buffer *structure);
void present_refusal(struct buffer *out, const char *code, const char *message);

/* Appends a part of a text between its tags, unless it is empty. */
void present_section(struct buffer *text, const char *name, const char *data, size_t size);
