/*
 * The limits that a request may set. A row gives a limit its flag in snipctl, with its help and its
 * field, the advice when a run reaches it, and its way through the HTTP gateway.
 */
#pragma once

#include "base/units.h"

#define MAX_LIMITS 16

/* How a limit is typed, and what its field counts. */
struct unit {
	const char *placeholder; /* in help */
	const char *expected;    /* in an error */
	int (*parse)(const char *text, uint64_t *amount);
	struct quantity (*spell)(uint64_t amount);
};

struct limit {
	const char *field, *flag, *help;
	const struct unit *unit;
	const char *key, *noun; /* its name in policy and in denials, and in a sentence */
	const char *ceiling;    /* the most that may be asked for, among the `limits` of `info` */
};

extern const struct limit limit_table[];
extern const size_t limit_count;
