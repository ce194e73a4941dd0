/* A parsed patch's parts, for the files that read and apply it. */
#pragma once

#include "base/blob.h"
#include "lib/apply.h"

/* The most that is held of one file, and that all of a patch's binary hunks may unpack to. */
#define PATCH_MOST_BYTES (1024 * MIB)

struct patch_end {
	char *path; /* NULL if the file does not exist at this end */
	unsigned mode;
	struct blob_id id;
};

/* One "diff --git". No two have the same old path, or the same new one. */
struct patch_part {
	struct patch_end old, new;
	const char *hunks, *end;
	bool binary;
};

/* Whether a part of `path` is .git, in any case. */
bool patch_path_in_git(const char *path);

/*
 * Passes the hunks that start at `part->hunks`, and sets `part->end`, which was the patch's.
 * -EBADMSG if they are malformed.
 */
int hunks_measure(struct patch_part *part);

/* Makes the new content. -EBADMSG if the hunks do not fit, -EFBIG if `*room` runs out. */
int hunks_apply(const struct patch_part *part, const struct buffer *old, struct buffer *new,
		size_t *room);
