/* Finds the answer in a model's reply: what is left without its reasoning and its tags. */
#pragma once

#include "base/buffer.h"

struct answer {
	bool has_reasoning;
	bool cut_in_reasoning, cut_in_fence;
};

/* Appends the answer to `markdown`, with each fence where CommonMark will see it. */
void fences_read(const char *reply, struct buffer *markdown, struct answer *answer);
