/* A sandbox's root directory, built up from an empty tmpfs. Each way in needs a new namespace. */
#pragma once

#include "sandbox/parts.h"

/* A root of its own, from parts that are all detached. Scratch space is given to `owner`. */
int root_enter(struct parts *parts, const struct plan *plan, id_t owner);

/* A root with nothing in it at all. */
int root_enter_empty(void);

/* True if `path` lies on a file system that each sandbox mounts for itself. */
bool root_is_per_sandbox(const char *path);

/* False only if that is so of nothing that `pattern` could match. */
bool root_may_be_per_sandbox(const char *pattern);

/*
 * A root that lacks only those, from the other parts. `proc` is a detached mount, which is put out
 * of every path's reach. Fails for parts that would overlap each other or those file systems.
 */
int root_enter_shared(struct parts *parts, int proc);

/* In a copy of that namespace: adds those file systems, and the parts that lie on them. */
int root_complete(struct parts *parts, const struct plan *plan, id_t owner);
