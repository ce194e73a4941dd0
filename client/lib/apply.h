/* Reads a draft's patch, and applies it as the caller. The patch is hostile. */
#pragma once

#include "base/buffer.h"

struct patch_change {
	const char *path;   /* plain and relative, but any bytes: quote it before it is shown */
	const char *change; /* "added", "modified" or "deleted"; a move is one of each */
	bool binary;        /* the patch's text does not show a person its content */
};

struct patch {
	struct patch_change *changes; /* in order of path: all that patch_apply() will touch */
	size_t count;
	struct patch_part *parts;
	size_t part_count;
};

#define auto_patch __attribute__((cleanup(patch_free)))

/*
 * Fills a zeroed `patch`, which borrows `text`. An empty text has no changes. On failure these two
 * return -errno and append a sentence to `why`, which may hold the patch's own bytes.
 */
int patch_parse(const char *text, size_t size, struct patch *patch, struct buffer *why);

/*
 * Changes all of the files beneath `dir`, or none. -ESTALE: some are not as the patch found them.
 * A signal that would end the process is held until everything has been put back.
 *
 * A session learns what was applied at the start of its next call. Make one at once, with code
 * that does nothing: if the person edits an applied file first, that looks like a conflict.
 */
int patch_apply(const struct patch *patch, const char *dir, struct buffer *why);

void patch_free(struct patch *patch);
