/* What a name may look like, and which known one was probably meant. */
#pragma once

#include "base/util.h"

#define SPELLING_OF_NAMES "up to 63 " NAME_CHARACTERS

bool spelling_is_name(const char *text);

/* Starts out zeroed. */
struct spelling {
	size_t distance;
	char hint[96];
};

void spelling_consider(struct spelling *nearest, const char *typed, const char *known);

/* "; did you mean 'x'?", or "" if nothing came close. */
const char *spelling_hint(const struct spelling *nearest);
