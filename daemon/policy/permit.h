/* Checks a request against policy. This is the only place where a run gets its rights. */
#pragma once

#include "policy/grant.h"
#include "wire/front.h"

struct permit {
	struct policy *policy; /* which the rest point into; whoever keeps a permit holds it */
	const struct section *language; /* as it was asked for, which may stand for another */
	const struct profile *profile;
	const struct section *preload, *database;
	const struct section *opener; /* the language that the database selects, if any */
	bool database_writable, session, recover;
	bool workspace;                  /* or any other directory of the caller's */
	uint64_t limits[MAX_ASK_FIELDS]; /* by row of ask_fields, in policy's units; 0 is none */
	uint64_t run_quota, memory_quota;
	bool has_quota; /* of memory; otherwise that is the machine's */
};

/* The limit for a member of struct ask: in bytes or ms, whatever the field's own unit. */
#define permit_limit(permit, member) ((permit)->limits[ASK_FIELD(member) - ask_fields])

/* `machine_bytes` is the most memory that all runs together may have. */
int permit_check(struct policy *policy, const struct identity *who, const struct ask *ask,
		 uint64_t machine_bytes, struct permit *permit, struct cause *why);

/* Finds the language, or says which there are. */
int permit_language(const struct policy *policy, const struct identity *who, const char *name,
		    const struct section **language, struct cause *why);

/* Checks a workspace's path, as it is spelled. */
int permit_workspace(const struct profile *profile, const char *path, struct cause *why);

/* Makes a cause that speaks of a workspace speak of one of `mounts`, and gives -EPERM. */
static inline int permit_blame_mount(struct cause *why)
{
	FORMAT(why->details[4], "mount");
	return -EPERM;
}

/* Something of the host that a run is shown, beyond what all runs of its profile are. */
struct share {
	enum mount_type type;
	const char *path; /* a database's, in the daemon's view; a directory's, in the caller's */
	bool writable;
};

/* Those in the daemon's view come first, and a directory before any within it. */
struct share_list {
	const struct profile *profile;
	struct share all[MAX_MOUNTS + 5];
	size_t count;
	char paths[MOUNTS_SIZE];
};

/* shares.c */
int permit_directories(const struct identity *who, const struct ask *ask, struct permit *permit,
		       struct cause *why);
void permit_shares(const struct permit *permit, const struct ask *ask, struct share_list *list);

/* What the front needs to know of it. */
void permit_terms(const struct permit *permit, const struct ask *ask, struct terms *terms);
