/* The parts of the host that a plan shows to its sandboxes. */
#pragma once

#include "wire/plan.h"

/* One thing from the host: a file or directory to mount, or a symbolic link to copy. */
struct part {
	char *path, *link;
	int source, tree; /* the host's; a detached read-only mount of it, or -1 */
	uint64_t attributes;
	bool directory;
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

/* As root, on the host, since a sandbox's own ids could not reach every path that a plan names. */
int parts_find(struct parts *parts, const struct plan *plan);

/* Likewise. Makes the tree of each part that is `wanted`, or of all if that is NULL. */
int parts_detach(struct parts *parts, bool (*wanted)(const char *path));

/* Leaves nothing open on the host's own mounts, which may be writable. */
void parts_close_sources(struct parts *parts);

void parts_close_trees(struct parts *parts);
void parts_free(struct parts *parts);
