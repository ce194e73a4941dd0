/* What advice and hints share: the failed run, and finding and offering a tier that suits it. */
#pragma once

#include "lib/advice.h"
#include "lib/reply.h"

/* A failed run, with its entries of `info` looked up. */
struct failure {
	const struct failed_run *run;
	struct json language, tier;
	struct json result; /* of what failed: the run, its compiler or one of its cases */
	bool compiling;
	struct label tier_name;
	struct label verdict; /* such as "timed out after 1 s and was killed", until it is told */
};

typedef bool tier_test(const struct failure *f, struct json tier, const char *wanted);

/* The name of another tier that the caller holds for this language, and that `fits`; or "". */
struct label find_other_tier(const struct failure *f, tier_test *fits, const char *wanted);

bool is_not_pure(const struct failure *f, struct json tier, const char *none);

/* With no `host`, any host will do. */
bool reaches_host(const struct failure *f, struct json tier, const char *host);

/* Ends a line with the tier to use, or if there is none with what the administrator can do. */
void offer_tier(struct buffer *out, const struct failure *f, const char *tier, const char *remedy);
