#include "policy/spelling.h"

#include <ctype.h>

#include "policy/keys.h"

bool spelling_is_name(const char *text)
{
	return *text && strlen(text) < NAME_SIZE && has_name_characters(text);
}

/* How many letters must be added, dropped or changed, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t row[NAME_SIZE], length = strnlen(b, NAME_SIZE - 1);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			bool differ =
				tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
			size_t best = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);

			diagonal = row[j];
			row[j] = best;
		}
	}
	return row[length];
}

void spelling_consider(struct spelling *nearest, const char *typed, const char *known)
{
	size_t distance = edit_distance(typed, known);

	if (distance * 2 > MAX(strlen(typed), strlen(known)) ||
	    (*nearest->hint && distance >= nearest->distance))
		return;
	nearest->distance = distance;
	FORMAT(nearest->hint, "; did you mean '%s'?", known);
}

const char *spelling_hint(const struct spelling *nearest)
{
	return nearest->hint;
}
