/* A sandbox's root directory, built up from an empty tmpfs. */
#pragma once

#include "wire/plan.h"

/* One thing from the host: a detached read-only mount, or a symbolic link to copy. */
struct root_part {
	char *path, *link;
	int fd;
	bool directory;
};

/* Zeroed, it is empty. */
struct root {
	struct root_part *parts;
	size_t count;
	const char *culprit; /* the path that the latest failure is about */
};

/* As root, on the host, since a sandbox's own ids could not reach every path that a plan names. */
int root_gather(struct root *root, const struct plan *plan);

void root_free(struct root *root);

/* In a new mount namespace. Scratch space is given to `owner`. */
int root_enter(struct root *root, const struct plan *plan, id_t owner);

/* In a new mount namespace: a root with nothing in it at all. */
int root_enter_empty(void);
