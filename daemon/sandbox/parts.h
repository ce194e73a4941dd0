/* The parts of the host that a plan shows to its sandboxes. */
#pragma once

#include "wire/plan.h"

/* One thing from the host: a file or directory to mount, or a symbolic link to copy. */
struct part {
	char *path, *link;
	int source, tree; /* the host's; a detached read-only mount of it, or -1 */
	int contents;     /* in place of a tree: open for reading, to be copied; or -1 */
	uint64_t attributes;
	bool directory, may_copy;
};

/* Zeroed, it is empty. */
struct parts {
	struct part *list;
	size_t count;
	struct buffer identity; /* differs if any part is added, removed or replaced */
	const char *culprit;    /* the path that the latest failure is about */
};

#define FOR_EACH_PART(part, parts)                                                                 \
	for (struct part *part = (parts)->list; (part) < (parts)->list + (parts)->count; (part)++)

/*
 * As root, on the host, since a sandbox's own ids could not reach every path that a plan names.
 * Unless `wanted` is NULL, it is asked about each path or pattern, as a sandbox would see it.
 */
int parts_find(struct parts *parts, const struct plan *plan, bool (*wanted)(const char *pattern));

/* Likewise. A mount costs every sandbox on a stage some time, and a copy of a small file none. */
int parts_open_contents(struct parts *parts);

/* Likewise. Makes the tree of each part that is `wanted`, or of all if that is NULL, but for those.
 */
int parts_detach(struct parts *parts, bool (*wanted)(const char *path));

/* Leaves nothing open on the host's own mounts, which may be writable. */
void parts_close_sources(struct parts *parts);

void parts_close_trees(struct parts *parts);
void parts_free(struct parts *parts);
