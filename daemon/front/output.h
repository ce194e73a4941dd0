/* One of a run's output streams: held within its cap, or passed on as it comes. */
#pragma once

#include "base/buffer.h"
#include "wire/front.h"

/* Zeroed, it is empty. */
struct output {
	uint64_t total, lines;
	struct buffer head; /* when streaming: only what has not been taken yet */
	struct buffer tail;
	uint32_t cuts;
	bool mid_line;
};

void output_add(struct output *output, const struct terms *terms, bool stream, const char *data,
		size_t size);

/* How much of `head` can be streamed now: all but a character that is not complete yet. */
size_t output_ready(const struct output *output);

/* Leaves all that is kept in `head`. */
void output_finish(struct output *output, const struct terms *terms, bool stream);

/* Appends a line of our own, past any cap. */
void output_append_message(struct output *output, const char *message);

void output_free(struct output *output);
