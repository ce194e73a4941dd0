/* The smallest programs that show a language working. */
#pragma once

#include "base/json_read.h"

struct sample {
	const char *language;
	const char *plain; /* prints 42 */
	const char *pure;  /* emits 42; NULL if the language has no pure runner */
	const char *shell; /* becomes bash, running $PROBE; NULL if it cannot */
};

/* For a language's entry in `info`, or the one that it extends. NULL if there is none. */
const struct sample *sample_for(struct json language);

/* True if the shipped policy has a language of this name. */
bool sample_is_shipped(struct json language);

/* A program that prints 42, for a language that is known by its files' extension. Or NULL. */
const char *sample_by_extension(struct json language);
