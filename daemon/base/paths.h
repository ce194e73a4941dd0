/* Opening and making paths. */
#pragma once

#include "base/util.h"

#include <linux/openat2.h>

/* openat2(), close-on-exec. A file that it creates has mode 0644. */
int open_resolving(int dir_fd, const char *path, int flags, uint64_t resolve);

/* Makes the directories that lead to `path`. */
int make_parents(const char *path);

/* Makes those, and then a directory or an empty file, unless something is there. */
int make_mount_point(const char *path, bool directory);
