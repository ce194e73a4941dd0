/* Changes a directory's tree in steps that can all be taken back. It follows no link. */
#pragma once

#include "base/util.h"

/* Set `root_fd` and zero the rest. Paths are plain, and relative to that. */
struct journal {
	int root_fd;
	char mark[32]; /* starts the name of each spare file */
	struct journal_step *steps;
	size_t count;
};

/*
 * Opens the directory that holds `path`, or else the deepest on the way there; `rest` gets what
 * is left of `path`. -EPERM if a name on the way means .git, or is where a .git points.
 */
int journal_reach(const struct journal *journal, const char *path, const char **rest);

/*
 * An unused path in the directory that `rest` starts from. The caller makes a file there, and
 * the journal removes it.
 */
const char *journal_spare(struct journal *journal, const char *path, const char *rest);

/* Moves a file out of the way, and gives its new path. */
int journal_set_aside(struct journal *journal, const char *path, const char **aside);

/*
 * Moves a spare file to `path`, making the directories that lead there. Nothing is replaced but a
 * directory in which only directories and what was set aside are left.
 */
int journal_place(struct journal *journal, const char *spare, const char *path);

/* Each ends the journal. Undoing returns false if a file is left under its spare name. */
bool journal_undo(struct journal *journal);
void journal_keep(struct journal *journal);

/* Root gives what it makes to the owner of the directory that it is made in. */
int take_folder_owner(int dir_fd, const char *name);
