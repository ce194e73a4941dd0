/*
 * Stands in for libduckdb's open() and remove(). Each file that it spills to is a link in the
 * scratch space to a nameless file on the disk, so a run that is killed leaves nothing there.
 */
#undef _FORTIFY_SOURCE /* which defines open() */
#include "runners/sql/duckdb_spill.h"

#include "base/util.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/vfs.h>

#define OWN_FDS "/proc/self/fd/"

static int disk = -1;

static int make_nameless(int dir)
{
	return openat(dir, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}

static uint64_t try_disk(const char *path)
{
	auto_close int dir = openat(AT_FDCWD, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_close int trial = make_nameless(dir);
	struct statfs fs;

	if (trial < 0 || fstatfs(trial, &fs) < 0 || fs.f_type == TMPFS_MAGIC || !fs.f_bavail)
		return 0;
	disk = take_fd(&dir);
	return (uint64_t)fs.f_bavail * (uint64_t)fs.f_bsize;
}

uint64_t duck_spill_find_disk(const char *database)
{
	const char *workspace = getenv("SNIP_WORKSPACE");
	auto_free char *copy = database ? format("%s", database) : NULL;

	if (getenv("SNIP_DRAFT"))
		return 0;
	return (copy ? try_disk(dirname(copy)) : 0) ?: (workspace ? try_disk(workspace) : 0);
}

static bool is_spilled(const char *path)
{
	return disk >= 0 && starts_with(path, DUCK_SPILL_DIR "/");
}

int open(const char *path, int flags, ...)
{
	mode_t mode = 0;
	char target[32];

	if (flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE) {
		va_list rest;

		va_start(rest, flags);
		mode = va_arg(rest, mode_t);
		va_end(rest);
	}
	if (flags & O_CREAT && is_spilled(path)) {
		int held = make_nameless(disk);

		if (held >= 0 && symlink(FORMAT(target, OWN_FDS "%d", held), path) == 0)
			flags &= ~O_EXCL;
		else
			close_fd(&held);
	}
	return openat(AT_FDCWD, path, flags, mode);
}

int remove(const char *path)
{
	char target[32] = "";

	if (is_spilled(path) && readlink(path, target, sizeof(target) - 1) > 0 &&
	    starts_with(target, OWN_FDS))
		close((int)strtol(target + strlen(OWN_FDS), NULL, 10));
	int r = unlink(path);
	return r < 0 && errno == EISDIR ? rmdir(path) : r;
}
