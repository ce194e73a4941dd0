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
	char name[256];             /* "" unless it had to be looked up, and was found */
	bool unseen; /* its view of the file system could not be pinned, so it has no workspace */
};

bool identity_in_group(const struct identity *who, gid_t gid);

/* True if a [user] or [group] section is about this caller. */
bool grant_applies(const struct section *section, const struct identity *who);

/* The caller's own section, or else a group's that lists tiers. NULL if there is neither. */
const struct section *grant_naming(const struct policy *policy, const struct identity *who);

/*
 * A [user] section that takes rights away, and may be about this caller: neither its uid nor the
 * caller's name could be looked up. NULL if there is none.
 */
const struct section *grant_doubt(const struct policy *policy, const struct identity *who);

/* The profile, if both the language and the caller may use the tier. */
const struct profile *grant_profile(const struct policy *policy, const struct identity *who,
				    const struct section *language, const struct section *tier);

/* True if there is any such profile, for `language` or, if that is NULL, at all. */
bool grant_any(const struct policy *policy, const struct identity *who,
	       const struct section *language);
bool grant_any_in_tier(const struct policy *policy, const struct identity *who,
		       const struct section *tier);

/* The tier that a request gets when it names none; NULL if the caller has no such tier. */
const struct section *grant_default_tier(const struct policy *policy, const struct identity *who,
					 const struct section *language);

bool grant_database(const struct section *database, const struct identity *who);

/* The names of the caller's languages, its databases, or its tiers for `language`, with commas. */
struct names {
	char text[256];
};
struct names grant_names(const struct policy *policy, const struct identity *who,
			 enum section_kind kind, const struct section *language);

/* A quota or default: the user's own, or the first of its groups' highest. NULL if it has none. */
const struct value *grant_value(const struct policy *policy, const struct identity *who,
				enum key key);

/* True if a line of a section that applies to the caller gives way to another. */
bool grant_is_overridden(const struct policy *policy, const struct identity *who,
			 const struct section *section, const struct setting *setting);
