/* Attaches what the monitor hands over with a claim. The snippet has not arrived yet. */
#include "init/init.h"

#include <fcntl.h>
#include <sys/fsuid.h>

#include "base/paths.h"
#include "base/syscalls.h"

static int attach(int tree, const char *path, bool directory)
{
	struct mount_attr writable = { .attr_clr = MOUNT_ATTR_RDONLY };
	struct mount_attr sealed = { .attr_set = MOUNT_ATTR_RDONLY };

	TRY_SYS(mount_setattr(AT_FDCWD, "/", 0, &writable, sizeof(writable)));
	TRY(make_mount_point(path, directory));
	TRY_SYS(mount_setattr(AT_FDCWD, "/", 0, &sealed, sizeof(sealed)));
	return or_errno(move_mount(tree, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH));
}

/* Mounts a path on itself, so that it can be neither renamed nor removed. */
static int pin(const char *path, int flags, bool read_only)
{
	struct mount_attr attr = { .attr_set = read_only ? MOUNT_ATTR_RDONLY : 0 };
	unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
	auto_close int place =
		open_resolving(AT_FDCWD, path, O_PATH | flags, RESOLVE_NO_MAGICLINKS);

	if (place == -ENOENT || place == -ENOTDIR)
		return 0;
	TRY(place);
	auto_close int tree = open_tree(place, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
	TRY_SYS(tree);
	TRY_SYS(mount_setattr(tree, "", whole, &attr, sizeof(attr)));
	return or_errno(
		move_mount(tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

static int protect_path(const char *workspace, const char *name)
{
	auto_free char *path = format("%s/%s", workspace, name);
	char target;

	/* Renaming a directory above it would free its place. */
	for (char *slash = path + strlen(workspace); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		TRY(pin(path, O_NOFOLLOW, false));
		*slash = '/';
	}
	if (readlink(path, &target, 1) >= 0)
		TRY(pin(path, 0, true));
	return pin(path, O_NOFOLLOW, true);
}

static void check(const char *what, const char *path, int result)
{
	char step[256];

	if (result < 0)
		init_fail(NOTE_FAILED, FORMAT(step, "%s %s", what, path), result);
}

void mounts_attach(const struct claim *claim, const int *mounts, size_t count, const char *protect)
{
	bool socket = claim->database == DATABASE_IS_SOCKET;
	const char *database = socket ? DATABASE_SOCKET : DATABASE_DIR;

	if (count != (size_t)(claim->database != NO_DATABASE) + (*claim->workspace != '\0'))
		init_fail(NOTE_FAILED, "receive mounts", -EBADMSG);
	if (claim->database != NO_DATABASE)
		check("mount", database, attach(mounts[0], database, !socket));
	if (*claim->workspace)
		check("mount", claim->workspace, attach(mounts[count - 1], claim->workspace, true));

	setfsgid(RUN_ID);
	setfsuid(RUN_ID);
	if (setfsuid(NO_ID) != RUN_ID || setfsgid(NO_ID) != RUN_ID)
		init_fail(NOTE_FAILED, "act as run user", -EPERM);
	for (; claim->workspace_writable && *protect; protect += strlen(protect) + 1)
		check("protect", protect, protect_path(claim->workspace, protect));
}
