/*
 * Questions for a file system or a name service, either of which may hang. A worker asks them. If
 * it is slow the monitor goes on without the answer, and asks nothing more until it is back.
 */
#pragma once

#include "policy/grant.h"

int lookups_start(const char *lib_dir);

/* The file that a profile's runtime lacks; NULL if there is none, or if that cannot be told. */
const char *lookup_missing(struct policy *policy, const struct profile *profile);

/* Logs the policy's warnings. */
void lookup_warnings(struct policy *policy);

/* A user by name or number, with the groups of a new login. The caller frees those. */
int lookup_user(const char *name, struct identity *who);

/* Learns the caller's name, if policy has a [user] section whose uid it could not find. */
void lookup_name(const struct policy *policy, struct identity *who);
