/* Quantities as people type them, in policy files and on command lines. */
#pragma once

#include "base/util.h"

/*
 * Each returns -EINVAL for text that is no such quantity, -ERANGE for one too large, and -EDOM
 * for a number without its unit. Case is ignored, a space may precede the unit, and a fraction
 * is allowed if the result is whole.
 */
int parse_size(const char *text, uint64_t *bytes);  /* 512M, 512MiB, 512 MB: all powers of 1024 */
int parse_duration(const char *text, uint64_t *ms); /* 500ms, 10s, 1.5min, 2h */

/* A plain number, multiplied by `scale`. */
int parse_number(const char *text, uint64_t scale, uint64_t *number);

/* The shortest exact spelling, such as "512 MiB" or "1500 ms". */
struct quantity {
	char text[32];
};
struct quantity size_text(uint64_t bytes);
struct quantity duration_text(uint64_t ms);
