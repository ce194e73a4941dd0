/* Checks a request against policy. This is the only place where a run gets its rights. */
#pragma once

#include "monitor/peer.h"
#include "wire/front.h"

/* Points into the policy that it was made from. */
struct permit {
	const struct section *language; /* as it was asked for, which may stand for an engine */
	const struct profile *profile;
	const struct section *preload, *database;
	const struct section *engine; /* of the database, if its name or file says which */
	bool database_writable, session;
	uint64_t timeout_ms, memory_bytes;
	uint64_t cpu_limit_ms; /* 0 if only the timeout bounds it */
	uint64_t run_quota, memory_quota;
};

/* `machine_bytes` is the most memory that all runs together may have. */
int permit_check(const struct policy *policy, const struct peer *peer, const struct ask *ask,
		 uint64_t machine_bytes, struct permit *permit, struct refusal *why);

/* Finds the language, or says which there are. */
int permit_language(const struct policy *policy, const struct identity *who, const char *name,
		    const struct section **language, struct refusal *why);

/* The tier that a request gets when it names none; NULL if the caller has no tier for it. */
const struct section *permit_default_tier(const struct policy *policy, const struct identity *who,
					  const struct section *language);

/* What the front needs to know of it. */
void permit_terms(const struct permit *permit, const struct ask *ask, struct terms *terms);

/* True if a sandbox that was built for `a` has no right, and no limit, beyond those of `b`. */
bool permit_same_rights(const struct permit *a, const struct permit *b);
