/* What policy lets one caller do. */
#pragma once

#include "policy/policy.h"

/* As the kernel reported it. */
struct identity {
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	const char *honorary_group; /* whose section applies although the caller is no member */
};

bool identity_in_group(const struct identity *who, gid_t gid);

/* True if a [user] or [group] section is about this caller. */
bool grant_applies(const struct section *section, const struct identity *who);

/* The profile, if both the language and the caller may use the tier. */
const struct profile *grant_profile(const struct policy *policy, const struct identity *who,
				    const struct section *language, const struct section *tier);

/* True if there is any such profile, for `language` or, if that is NULL, at all. */
bool grant_any(const struct policy *policy, const struct identity *who,
	       const struct section *language);

bool grant_database(const struct section *database, const struct identity *who);

/* NULL if the caller has no such quota. */
const struct value *grant_quota(const struct policy *policy, const struct identity *who,
				enum key key);

/* True if a line of a section that applies to the caller gives way to another. */
bool grant_is_overridden(const struct policy *policy, const struct identity *who,
			 const struct section *section, const struct setting *setting);
