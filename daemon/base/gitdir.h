/* Finds where a work tree keeps its repository, for both ends of a draft's patch. */
#pragma once

#include "base/util.h"

#include <sys/stat.h>

/*
 * Opens, with O_PATH, the directory that `folder`/.git is, links to or names. `folder` is "", or
 * ends in a slash.
 */
int gitdir_open(int dir_fd, const char *folder);

/* Leaves `st` as it is if there is none. */
void gitdir_look(int dir_fd, const char *folder, struct stat *st);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_mode && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
