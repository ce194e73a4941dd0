/* A request's cases, and how they are to be judged. */
#pragma once

#include "front/compare.h"
#include "front/request.h"

#define MAX_CASES 10000

struct suite {
	struct buffer text; /* of the array, which is checked; a case is decoded when it runs */
	struct json *cases;
	size_t count;
	size_t largest, largest_bytes; /* the case with the most input and expected output */
	struct comparison comparison;
	struct request checker; /* `is_checker` if there is one */
};

/* Leaves `*suite` alone for a request without cases. */
int suite_parse(const struct request *request, struct suite **suite, struct refusal *why);

/* Fills in the stdin, arguments and expected output of one case. */
void suite_decode(const struct suite *suite, size_t index, struct request *into);

size_t suite_bytes(const struct suite *suite);
void suite_free(struct suite *suite);
