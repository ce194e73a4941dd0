#include "sandbox/share.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "base/syscalls.h"
#include "sandbox/idmap.h"
#include "sandbox/process.h"

static bool overlap(const char *a, const char *b)
{
	return path_within(a, b) || path_within(b, a);
}

int share_check_path(const struct profile *profile, const char *path, struct refusal *why)
{
	const struct value *within = &profile->values[KEY_WORKSPACE_WITHIN];

	FOR_EACH_ITEM(never, &profile->values[KEY_WORKSPACE_NEVER])
		if (overlap(path, never->text))
			return refuse(
				why, FORBIDDEN,
				"workspace %.250s: %s is a system directory, which it may not "
				"be, lie in or contain (%s)",
				path, never->text, never->rule);
	if (overlap(path, "/snip") || overlap(path, "/proc") || overlap(path, "/dev"))
		return refuse(why, FORBIDDEN, "workspace %.250s: the sandbox needs that path",
			      path);
	FOR_EACH_ITEM(dir, within)
		if (path_within(path, dir->text))
			return 0;
	if (!within->count)
		return 0;
	return refuse(why, FORBIDDEN, "workspace %.250s: policy allows only those within %s (%s)",
		      path, within->text, within->rule);
}

/* With a file system uid other than 0, the kernel ignores the capabilities that override modes. */
static int act_as(const struct identity *who)
{
	TRY_SYS(setgroups(who->group_count, who->groups));
	setfsgid(who->gid);
	setfsuid(who->uid);
	return (uid_t)setfsuid(NO_ID) == who->uid && (gid_t)setfsgid(NO_ID) == who->gid ? 0
											: -EPERM;
}

static int enter_view(const struct share *share)
{
	TRY_SYS(setns(share->caller_namespace_fd, CLONE_NEWNS));
	TRY_SYS(fchdir(share->caller_root_fd));
	return or_errno(chroot("."));
}

static int open_as_caller(const struct share *share, struct stat *st, char real[PATH_MAX])
{
	TRY(enter_view(share));
	TRY(act_as(share->caller));
	auto_close int dir = open_resolving(AT_FDCWD, share->workspace, O_RDONLY | O_DIRECTORY,
					    RESOLVE_NO_MAGICLINKS);
	TRY(dir);
	TRY_SYS(fchdir(dir));
	TRY_SYS(fstat(dir, st));
	if (!getcwd(real, PATH_MAX))
		return -errno;
	TRY(act_as(&(struct identity){ 0 }));
	return take_fd(&dir);
}

static struct idmap choose_ids(const struct share *share, const struct stat *st, bool writable)
{
	const struct identity *caller = share->caller;
	struct idmap map = { caller->uid, caller->gid, share->run_id, writable };

	/* Root acts as the directory's owner, who can then still edit what the run made. */
	if (caller->uid == 0) {
		map.uid = st->st_uid;
		map.gid = st->st_gid;
	}
	if (writable)
		return map;
	if (map.uid != st->st_uid && identity_in_group(caller, st->st_gid))
		return (struct idmap){ NO_ID, st->st_gid, share->run_id, false };
	map.gid = NO_ID;
	return map;
}

static int share_workspace(const struct share *share, int proc, struct refusal *why)
{
	bool writable = share->profile->values[KEY_WORKSPACE].number == ACCESS_RW;
	char real[PATH_MAX];
	struct stat st;

	auto_close int dir = open_as_caller(share, &st, real);
	if (dir < 0)
		return refuse(why, dir == -EACCES || dir == -EPERM ? FORBIDDEN : BAD_REQUEST,
			      "workspace %.400s: %s", share->workspace, strerror(-dir));
	TRY(share_check_path(share->profile, real, why));
	if (writable && share->caller->uid != 0 && share->caller->uid != st.st_uid)
		return refuse(
			why, FORBIDDEN,
			"workspace %.400s: only its owner (uid %u) or root may have it writable",
			share->workspace, st.st_uid);

	/* Entering the namespace again undoes the chroot. */
	struct idmap map = choose_ids(share, &st, writable);
	if (setns(share->caller_namespace_fd, CLONE_NEWNS) < 0)
		return refuse(why, INTERNAL, "leave the caller's root: %s", strerror(errno));
	auto_close int mapping = idmap_mapping(proc, &map, why);
	TRY(mapping);
	if (enter_view(share) < 0)
		return refuse(why, INTERNAL, "enter the caller's root: %s", strerror(errno));
	return idmap_clone(proc, dir, real, mapping, writable, why);
}

static int share_socket(const struct share *share, struct refusal *why)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID,
				   .propagation = MS_PRIVATE };
	auto_close int tree =
		open_tree(AT_FDCWD, share->database, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	struct stat st;

	if (tree < 0 || fstat(tree, &st) < 0 ||
	    mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)) < 0)
		return refuse(why, UNAVAILABLE, "database socket %s: %s; is its server running?",
			      share->database, strerror(errno));
	if (!S_ISSOCK(st.st_mode))
		return refuse(why, UNAVAILABLE, "database %s is not a socket", share->database);
	return take_fd(&tree);
}

/* No link is followed: a run that may write here could have planted one. */
static int share_file(const struct share *share, int proc, struct refusal *why)
{
	auto_free char *copy = must(strdup(share->database));
	const char *path = dirname(copy), *name = strrchr(share->database, '/') + 1;
	auto_close int dir =
		open_resolving(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	struct stat st;

	int r = dir < 0 ? dir : or_errno(fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW));
	if (r == -ELOOP || (r == 0 && !S_ISREG(st.st_mode)))
		return refuse(why, UNAVAILABLE,
			      "database %s must be a regular file, with no link in its path",
			      share->database);
	if (r < 0)
		return refuse(why, UNAVAILABLE, "database %s: %s", share->database, strerror(-r));
	FOR_EACH_ITEM(never, &share->profile->values[KEY_WORKSPACE_NEVER])
		if (path_within(never->text, path))
			return refuse(
				why, UNAVAILABLE,
				"database %s needs a directory of its own, as a run sees all of it",
				share->database);

	struct idmap map = { st.st_uid, share->database_writable ? st.st_gid : NO_ID, share->run_id,
			     share->database_writable };
	auto_close int mapping = idmap_mapping(proc, &map, why);
	TRY(mapping);
	return idmap_clone(proc, dir, path, mapping, map.writable, why);
}

static int share_all(const struct share *share, struct fds *mounts, struct refusal *why)
{
	auto_close int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd;

	if (proc < 0)
		return refuse(why, INTERNAL, "open /proc: %s", strerror(errno));
	/* The database comes first, while this process still has the daemon's view. */
	if (share->database) {
		TRY(fd = share->database_is_socket ? share_socket(share, why)
						   : share_file(share, proc, why));
		fds_add(mounts, fd);
	}
	if (share->workspace) {
		TRY(fd = share_workspace(share, proc, why));
		fds_add(mounts, fd);
	}
	return 0;
}

void share_and_exit(const struct share *share, int reply_fd)
{
	int keep[] = { reply_fd, share->caller_namespace_fd, share->caller_root_fd };
	struct refusal why = { 0 };
	struct fds mounts = { 0 };

	if (process_close_others(keep, COUNT(keep)) < 0)
		_exit(EXIT_FAILURE);
	bool shared = share_all(share, &mounts, &why) == 0;
	message_send(reply_fd, &why, sizeof(why), shared ? &mounts : NULL, 0);
	_exit(EXIT_SUCCESS);
}
