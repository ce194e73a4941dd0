#include "sandbox/draft.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/paths.h"
#include "base/syscalls.h"
#include "wire/init.h"

/* Two empty directories of a sandbox that has had no job, in a copy of its namespace. */
#define LOWER CODE_DIR
#define LAYERS FILES_DIR

#define TEXT_LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* An overlay would leave such a mount out, and show what it covers. `place` shows `path`. */
static int check_no_mount_within(int proc_fd, const char *place, const char *path,
				 struct cause *why)
{
	char mount[PATH_MAX];
	FILE *table = fdopen(openat(proc_fd, "self/mounts", O_RDONLY | O_CLOEXEC), "r");
	int r = table ? 0 : step_failed(why, "list the mounts", -errno);

	for (struct mntent *entry; r == 0 && (entry = getmntent(table));)
		if (path_within(entry->mnt_dir, place) && !same(entry->mnt_dir, place))
			r = because(why, CAUSE_DRAFT_HAS_MOUNT, path,
				    FORMAT(mount, "%s%s", path, entry->mnt_dir + strlen(place)));
	if (r == 0 && ferror(table))
		r = step_failed(why, "list the mounts", -EIO);
	if (table)
		(void)fclose(table);
	return r;
}

/* `options` are names and values in turn, and then NULL. */
static int make_mount(const char *type, const char *const *options)
{
	auto_close int fs = fsopen(type, FSOPEN_CLOEXEC);

	TRY_SYS(fs);
	for (; *options; options += 2)
		TRY_SYS(fsconfig(fs, FSCONFIG_SET_STRING, options[0], options[1], 0));
	TRY_SYS(fsconfig(fs, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	return or_errno(fsmount(fs, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV));
}

/* An overlay takes its layers only from its maker's namespace. */
static int lay_out(int lower, const struct draft *draft)
{
	auto_close int layers =
		make_mount("tmpfs", TEXT_LIST("size", DECIMAL(draft->bytes), "nr_inodes",
					      DECIMAL(draft->bytes / (2 * KIB))));
	struct stat st;

	TRY(layers);
	TRY_SYS(fstat(lower, &st));
	TRY_SYS(setns(draft->init_pidfd, CLONE_NEWNS));
	TRY_SYS(unshare(CLONE_NEWNS));
	TRY_SYS(move_mount(lower, "", AT_FDCWD, LOWER, MOVE_MOUNT_F_EMPTY_PATH));
	TRY_SYS(move_mount(layers, "", AT_FDCWD, LAYERS, MOVE_MOUNT_F_EMPTY_PATH));
	TRY_SYS(mkdir(LAYERS "/work", 0700));
	TRY_SYS(mkdir(LAYERS "/upper", 0700));
	TRY_SYS(chown(LAYERS "/upper", draft->run_id, draft->run_id));
	TRY_SYS(chmod(LAYERS "/upper", (st.st_mode & 0777) | 0700));
	return or_errno(utimensat(AT_FDCWD, LAYERS "/upper",
				  (struct timespec[]){ st.st_atim, st.st_mtim }, 0));
}

static int open_upper(void)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY };
	auto_close int tree =
		open_tree(AT_FDCWD, LAYERS "/upper", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	TRY_SYS(tree);
	TRY_SYS(mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)));
	return take_fd(&tree);
}

int draft_make(int proc_fd, int lower, const struct draft *draft, int *upper, struct cause *why)
{
	TRY(check_no_mount_within(proc_fd, draft->path, draft->path, why));
	int r = lay_out(lower, draft);
	if (r >= 0 && upper)
		r = *upper = open_upper();
	if (r < 0)
		return step_failed(why, "lay out the draft", r);
	/* A rename can slip a mount past the first look. Only that one sees an unbindable mount. */
	TRY(check_no_mount_within(proc_fd, LOWER, draft->path, why));

	/* None of these is left to how the kernel was built. */
	r = make_mount("overlay", TEXT_LIST("lowerdir", LOWER, "upperdir", (LAYERS "/upper"),
					    "workdir", (LAYERS "/work"), "redirect_dir", "on",
					    "xino", "on", "index", "off", "metacopy", "off"));
	return r >= 0 ? r : because(why, CAUSE_CANNOT_DRAFT, draft->path, DECIMAL(-r));
}

int draft_refresh(int init_pidfd, const char *path)
{
	struct statfs fs;

	TRY_SYS(setns(init_pidfd, CLONE_NEWNS));
	auto_close int top =
		open_resolving(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	auto_close int context =
		top < 0 || fstatfs(top, &fs) < 0 || fs.f_type != OVERLAYFS_SUPER_MAGIC
			? -1
			: fspick(top, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);

	/* The run may have moved a directory above it, and then it is the run's own affair. */
	if (context < 0)
		return 0;
	/* This changes no option, but drops every name that is not in use. */
	return or_errno(fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0));
}
