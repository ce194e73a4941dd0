/* Asks git what it ignores and tracks, in one work tree on one side. Paths are the workspace's. */
#pragma once

#include "runners/draft/git.h"

/* Set the first two and zero the rest. git starts at the first question. */
struct ignore {
	enum side side;
	const char *top; /* of the work tree: "", or a path that ends in a slash */

	char *git_dir, *work_tree;
	const char *prefix; /* of the workspace, in a work tree that holds it */
	struct git checker;
	struct buffer questions; /* not yet sent */
	size_t unanswered;
	bool blind; /* there is a repository, but its index cannot be read */
	struct buffer index;
	const char **tracked;
	size_t count;
};

#define auto_ignore __attribute__((cleanup(ignore_free)))

/* The path of a directory ends in a slash. One counts as tracked if anything in it is. */
bool ignore_tracks(struct ignore *rules, const char *path);
bool ignore_leaves_out(struct ignore *rules, const char *path);

/*
 * Saves a wait for each answer. ignore_leaves_out() must then be given these paths, in order. Stop
 * once `questions` is this large, or git and we may both block on full pipes.
 */
#define IGNORE_AHEAD_BYTES 2048
void ignore_ask_ahead(struct ignore *rules, const char *path);

void ignore_free(struct ignore *rules);
