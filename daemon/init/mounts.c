/* Attaches what the mount helper hands over. The snippet has not arrived yet. */
#include "init/init.h"

#include <fcntl.h>
#include <sys/fsuid.h>

#include "base/paths.h"
#include "base/syscalls.h"

static size_t attached;
static char workspace_path[WORKSPACE_SIZE];
static bool has_layers;
static struct buffer writable_workspaces; /* each NUL-terminated */

/* Only a root of the sandbox's own can be unsealed. */
static int make_place(const char *path, bool directory)
{
	struct mount_attr writable = { .attr_clr = MOUNT_ATTR_RDONLY };
	struct mount_attr sealed = { .attr_set = MOUNT_ATTR_RDONLY };
	int r = make_mount_point(path, directory);

	if (r != -EROFS)
		return r;
	TRY_SYS(mount_setattr(AT_FDCWD, "/", 0, &writable, sizeof(writable)));
	TRY(make_mount_point(path, directory));
	return or_errno(mount_setattr(AT_FDCWD, "/", 0, &sealed, sizeof(sealed)));
}

static int attach(int tree, const char *path, bool directory)
{
	/* The way may lead through a directory that is attached already, and is the run's. */
	setfsgid(RUN_ID);
	setfsuid(RUN_ID);
	auto_close int place = open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
	setfsuid(INIT_ID);
	setfsgid(INIT_ID);

	if (place == -ELOOP)
		init_fail(NOTE_THROUGH_LINK, path, place);
	if (place == -ENOENT) {
		TRY(make_place(path, directory));
		place = open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_SYMLINKS);
	}
	TRY(place);
	return or_errno(
		move_mount(tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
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

void mounts_attach(const struct mount *mount, int tree)
{
	const char *const places[] = {
		[MOUNT_DATABASE_DIR] = DATABASE_DIR,    [MOUNT_DATABASE_SOCKET] = DATABASE_SOCKET,
		[MOUNT_WORKSPACE] = mount->path,        [MOUNT_DIRECTORY] = mount->path,
		[MOUNT_DRAFT_BASE] = DRAFT_DIR "/base", [MOUNT_DRAFT_UPPER] = DRAFT_DIR "/upper",
		[MOUNT_PREPARED] = PREPARED_DIR,
	};
	const char *place = places[mount->type];

	check("mount", place, attach(tree, place, mount->type != MOUNT_DATABASE_SOCKET));
	attached++;
	has_layers |= mount->type == MOUNT_DRAFT_UPPER;
	if (mount->type == MOUNT_WORKSPACE)
		FORMAT(workspace_path, "%s", place);
	if (mount->type == MOUNT_WORKSPACE && mount->writable)
		buffer_add(&writable_workspaces, place, strlen(place) + 1);
}

const char *mounts_workspace(void)
{
	return workspace_path;
}

bool mounts_have_layers(void)
{
	return has_layers;
}

void mounts_finish(size_t count, const char *protect)
{
	const struct buffer *all = &writable_workspaces;

	if (count != attached)
		init_fail(NOTE_FAILED, "receive mounts", -EBADMSG);
	setfsgid(RUN_ID);
	setfsuid(RUN_ID);
	if (setfsuid(NO_ID) != RUN_ID || setfsgid(NO_ID) != RUN_ID)
		init_fail(NOTE_FAILED, "act as run user", -EPERM);
	for (size_t at = 0; at < all->size; at += strlen(all->data + at) + 1)
		for (const char *name = protect; *name; name += strlen(name) + 1)
			check("protect", name, protect_path(all->data + at, name));
}
