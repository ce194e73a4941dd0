/* Compares a run's output with what is expected, as it comes and in bounded memory. */
#pragma once

#include "base/buffer.h"

/* A longer token is never read as a number. */
#define LONGEST_NUMBER 2048
#define EXCERPT 60

struct comparison {
	enum {
		COMPARE_LINES,
		COMPARE_EXACT,
		COMPARE_TOKENS,
		COMPARE_MODES
	} mode;
	bool numeric;
	long double tolerance;
};

/* Zeroed but for its first three members, it has seen no output. */
struct matcher {
	const struct comparison *how;
	const char *expected;
	size_t size;

	size_t at;    /* in `expected` */
	size_t ahead; /* blanks, or a token's bytes, that have come since */
	bool strayed; /* those are not what stands at `at` */
	char token[LONGEST_NUMBER + 1];

	uint64_t lines, column; /* of the output, up to the difference */
	char recent[EXCERPT];   /* a ring of that line's latest bytes */
	bool differs, output_ended, excerpt_ended;
	char got[2 * EXCERPT];
	size_t got_size;
};

void matcher_add(struct matcher *matcher, const char *data, size_t size);

/* True if the whole output matches. */
bool matcher_finish(struct matcher *matcher);

/* After a mismatch: adds a case's `difference`. */
void matcher_explain(const struct matcher *matcher, struct buffer *out);
