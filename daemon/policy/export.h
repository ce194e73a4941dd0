/* The part of policy that applies to one caller, as the rows in wire/facts.h. */
#pragma once

#include "base/buffer.h"
#include "policy/grant.h"

/* Gives the file that a profile's runtime lacks, or NULL. */
typedef const char *runtime_check(struct policy *policy, const struct profile *profile);

/* The caller's languages, each followed by its profiles; then the tiers and the databases. */
void export_offer(struct buffer *out, struct policy *policy, const struct identity *who,
		  runtime_check *missing);

/* The caller's grants, and every rule of its profiles. `language` and `tier` may be NULL. */
void export_rules(struct buffer *out, const struct policy *policy, const struct identity *who,
		  const struct section *language, const struct section *tier);
