/* Detached, idmapped copies of a directory's mounts. Runs as root, in the mount helper. */
#pragma once

#include "wire/cause.h"
#include "wire/sizes.h"

struct idmap {
	id_t uid, gid; /* on disk; these appear as the run's own. NO_ID: none does */
	id_t run_id;
	bool writable;
};

/*
 * Returns the mapping, which a process under chroot cannot make. `proc_fd` is the daemon's /proc.
 * Read-only needs one of the two ids to be NO_ID: that is what closes sockets and FIFOs, which a
 * read-only mount leaves open.
 */
int idmap_mapping(int proc_fd, const struct idmap *map, struct cause *why);

/* Returns the mount. `path` is where the calling process sees the directory. */
int idmap_clone(int proc_fd, int dir_fd, const char *path, int mapping, bool writable,
		struct cause *why);
