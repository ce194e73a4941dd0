/*
 * Drafts: an overlay that keeps what a run writes on a tmpfs of its own. Runs as root, in the mount
 * helper, because only root's overlay can rename a directory, or use a tmpfs before Linux 6.6. Its
 * marks are trusted.* attributes, which neither a run nor the workspace's owner can set.
 */
#pragma once

#include "wire/cause.h"
#include "wire/sizes.h"

struct draft {
	const char *path; /* where the calling process sees the directory */
	id_t run_id;
	int init_pidfd;
	uint64_t bytes;
};

/*
 * Returns the detached overlay of `lower`, a read-only detached mount. `upper`, unless it is NULL,
 * gets a read-only mount of what is written. It leaves the caller in a mount namespace of its own.
 */
int draft_make(int proc_fd, int lower, const struct draft *draft, int *upper, struct cause *why);

/* Makes the overlay at `path` in a sandbox forget what it has looked up on the host. */
int draft_refresh(int init_pidfd, const char *path);
