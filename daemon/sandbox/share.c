#include "sandbox/share.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "base/syscalls.h"
#include "sandbox/draft.h"
#include "sandbox/idmap.h"
#include "sandbox/process.h"

#define FOR_EACH_SHARE(each, shares)                                                               \
	for (const struct share *each = (shares)->list.all;                                        \
	     (each) < (shares)->list.all + (shares)->list.count; (each)++)

/* What the latest workspace that became a draft is written to. */
static int upper_layer = -1;

/* With a file system uid other than 0, the kernel ignores the capabilities that override modes. */
static int act_as(const struct identity *who)
{
	TRY_SYS(setgroups(who->group_count, who->groups));
	setfsgid(who->gid);
	setfsuid(who->uid);
	return (uid_t)setfsuid(NO_ID) == who->uid && (gid_t)setfsgid(NO_ID) == who->gid ? 0
											: -EPERM;
}

static void add_to_fingerprint(struct share_reply *reply, int dir)
{
	struct stat st;

	if (fstat(dir, &st) == 0)
		reply->fingerprint =
			(reply->fingerprint * 1000003 + st.st_dev) * 1000003 + st.st_ino;
}

static int enter_view(const struct shares *all)
{
	TRY_SYS(setns(all->caller_namespace_fd, CLONE_NEWNS));
	TRY_SYS(fchdir(all->caller_root_fd));
	return or_errno(chroot("."));
}

static int open_as_caller(const struct shares *all, const char *path, struct stat *st,
			  char real[PATH_MAX])
{
	TRY(enter_view(all));
	TRY(act_as(all->caller));
	auto_close int dir =
		open_resolving(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, RESOLVE_NO_MAGICLINKS);
	TRY(dir);
	TRY_SYS(fchdir(dir));
	TRY_SYS(fstat(dir, st));
	if (!getcwd(real, PATH_MAX))
		return -errno;
	TRY(act_as(&(struct identity){ 0 }));
	return take_fd(&dir);
}

static bool has_draft(const struct shares *all)
{
	return all->list.profile->values[KEY_WORKSPACE].number == ACCESS_DRAFT;
}

/* A linked work tree commits to a git directory outside it. */
static bool becomes_draft(const struct shares *all, const struct share *share, int dir)
{
	struct stat st;

	return has_draft(all) && (share->type == MOUNT_WORKSPACE ||
				  (share->type == MOUNT_DIRECTORY &&
				   fstatat(dir, "HEAD", &st, AT_SYMLINK_NOFOLLOW) == 0 &&
				   fstatat(dir, "objects", &st, AT_SYMLINK_NOFOLLOW) == 0));
}

static struct idmap choose_ids(const struct shares *all, const struct stat *st, bool writable,
			       bool draft)
{
	const struct identity *caller = all->caller;
	struct idmap map = { caller->uid, caller->gid, all->run_id, writable || draft };

	/* Root acts as the directory's owner, who can then still edit what the run made. */
	if (caller->uid == 0) {
		map.uid = st->st_uid;
		map.gid = st->st_gid;
	}
	bool by_group = map.uid != st->st_uid && identity_in_group(caller, st->st_gid);
	if (draft && by_group)
		map.gid = st->st_gid;
	if (map.writable)
		return map;
	if (by_group)
		return (struct idmap){ NO_ID, st->st_gid, all->run_id, false };
	map.gid = NO_ID;
	return map;
}

static int share_directory(const struct shares *all, const struct share *share, int proc,
			   struct share_reply *reply)
{
	struct cause *why = &reply->why;
	char real[PATH_MAX];
	struct stat st;

	auto_close int dir = open_as_caller(all, share->path, &st, real);
	if (dir < 0)
		return because(why,
			       dir == -EACCES || dir == -EPERM ? CAUSE_WORKSPACE_DENIED
							       : CAUSE_WORKSPACE_MISSING,
			       share->path, DECIMAL(-dir));
	TRY(permit_workspace(all->list.profile, real, why));
	if (share->writable && all->caller->uid != 0 && all->caller->uid != st.st_uid)
		return because(why, CAUSE_WORKSPACE_NOT_OWNED, share->path, DECIMAL(st.st_uid));

	add_to_fingerprint(reply, dir);
	bool draft = becomes_draft(all, share, dir);
	struct idmap map = choose_ids(all, &st, share->writable, draft);
	/* Entering the namespace again undoes the chroot. */
	if (setns(all->caller_namespace_fd, CLONE_NEWNS) < 0)
		return step_failed(why, "leave the caller's root", -errno);
	auto_close int mapping = idmap_mapping(proc, &map, why);
	TRY(mapping);
	if (enter_view(all) < 0)
		return step_failed(why, "enter the caller's root", -errno);
	auto_close int tree = idmap_clone(proc, dir, real, mapping, share->writable, why);
	if (tree < 0 || !draft)
		return take_fd(&tree);

	struct draft how = { real, all->run_id, all->init_pidfd,
			     all->list.profile->values[KEY_SCRATCH].number };
	return draft_make(proc, tree, &how, share->type == MOUNT_WORKSPACE ? &upper_layer : NULL,
			  why);
}

static int share_upper_layer(const struct shares *all UNUSED, const struct share *share UNUSED,
			     int proc UNUSED, struct share_reply *reply UNUSED)
{
	return take_fd(&upper_layer);
}

static int share_socket(const struct shares *all UNUSED, const struct share *share, int proc UNUSED,
			struct share_reply *reply)
{
	struct cause *why = &reply->why;
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID,
				   .propagation = MS_PRIVATE };
	auto_close int tree = open_tree(AT_FDCWD, share->path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	struct stat st;

	if (tree < 0 || fstat(tree, &st) < 0 ||
	    mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)) < 0)
		return because(why, CAUSE_SOCKET_MISSING, share->path, DECIMAL(errno));
	return S_ISSOCK(st.st_mode) ? take_fd(&tree)
				    : because(why, CAUSE_NOT_A_SOCKET, share->path);
}

/* An engine keeps only `name` there, and names that go on from it with - or a dot. */
static int check_alone(int dir, const char *path, const char *name, struct cause *why)
{
	DIR *listing = fdopendir(openat(dir, ".", O_RDONLY | O_CLOEXEC));
	int r = listing ? 0 : because(why, CAUSE_DATABASE_MISSING, path, DECIMAL(errno));

	for (const struct dirent *entry; r == 0 && (errno = 0, entry = readdir(listing));) {
		const char *other = entry->d_name;

		if (path_is_plain(other) && !same(other, "lost+found") &&
		    !(starts_with(other, name) && strchr("-.", other[strlen(name)])))
			r = because(why, CAUSE_DATABASE_HAS_NEIGHBOUR, path, other);
	}
	if (r == 0 && errno)
		r = because(why, CAUSE_DATABASE_MISSING, path, DECIMAL(errno));
	if (listing)
		closedir(listing);
	return r;
}

/* No link is followed: a run that may write here could have planted one. */
static int share_file(const struct shares *all, const struct share *share, int proc,
		      struct share_reply *reply)
{
	struct cause *why = &reply->why;
	auto_free char *copy = must(strdup(share->path));
	const char *path = dirname(copy), *name = strrchr(share->path, '/') + 1;
	auto_close int dir =
		open_resolving(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	struct stat st;

	int r = dir < 0 ? dir : or_errno(fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW));
	if (r == -ELOOP || (r == 0 && !S_ISREG(st.st_mode)))
		return because(why, CAUSE_NOT_A_FILE, share->path);
	if (r < 0)
		return because(why, CAUSE_DATABASE_MISSING, share->path, DECIMAL(-r));
	FOR_EACH_ITEM(never, &all->list.profile->values[KEY_WORKSPACE_NEVER])
		if (path_within(never->text, path))
			return because(why, CAUSE_DATABASE_NOT_ALONE, share->path);
	TRY(check_alone(dir, share->path, name, why));
	add_to_fingerprint(reply, dir);

	struct idmap map = { st.st_uid, share->writable ? st.st_gid : NO_ID, all->run_id,
			     share->writable };
	auto_close int mapping = idmap_mapping(proc, &map, why);
	TRY(mapping);
	return idmap_clone(proc, dir, path, mapping, map.writable, why);
}

/* Only the directory is opened, and a run can neither move nor replace that. */
static int share_prepared(const struct shares *all, const struct share *share, int proc UNUSED,
			  struct share_reply *reply)
{
	struct cause *why = &reply->why;
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE };

	if (setns(all->preparer_pidfd, CLONE_NEWNS) < 0)
		return because(why, CAUSE_RUNTIME_CHANGED, all->list.profile->language->name);
	auto_close int tree = open_tree(AT_FDCWD, share->path,
					OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
	if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)) < 0)
		return step_failed(why, "share the prepared files", -errno);
	return take_fd(&tree);
}

/* Each returns the detached mount. */
static int (*const makers[])(const struct shares *all, const struct share *share, int proc,
			     struct share_reply *reply) = {
	[MOUNT_DATABASE_DIR] = share_file,    [MOUNT_DATABASE_SOCKET] = share_socket,
	[MOUNT_WORKSPACE] = share_directory,  [MOUNT_DIRECTORY] = share_directory,
	[MOUNT_DRAFT_BASE] = share_directory, [MOUNT_DRAFT_UPPER] = share_upper_layer,
	[MOUNT_PREPARED] = share_prepared,
};

/* A server makes its socket anew at each start, and a stale one refuses connections by itself. */
static int look_at_all(const struct shares *all, struct share_reply *reply)
{
	FOR_EACH_SHARE(share, all)
	{
		bool callers = makers[share->type] == share_directory;
		auto_free char *copy = must(strdup(share->path));
		char real[PATH_MAX];
		struct stat st;

		if (!callers && share->type != MOUNT_DATABASE_DIR)
			continue;
		auto_close int dir = callers ? open_as_caller(all, share->path, &st, real)
					     : open_resolving(AT_FDCWD, dirname(copy), O_PATH, 0);
		if (dir == -EACCES)
			return because(&reply->why, CAUSE_WORKSPACE_DENIED, share->path,
				       DECIMAL(EACCES));
		if (dir < 0 && dir != -ENOENT && dir != -ENOTDIR)
			return step_failed(&reply->why, "look at the session's directories", dir);
		add_to_fingerprint(reply, dir);
		int r = dir >= 0 && becomes_draft(all, share, dir)
				? draft_refresh(all->init_pidfd, share->path)
				: 0;
		if (r < 0)
			return step_failed(&reply->why, "refresh the draft", r);
	}
	return 0;
}

static int send_all(const struct shares *all, int init_fd, struct share_reply *reply)
{
	auto_close int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (proc < 0)
		return step_failed(&reply->why, "open /proc", -errno);
	FOR_EACH_SHARE(share, all)
	{
		auto_close int tree = makers[share->type](all, share, proc, reply);
		struct command command = command_of(COMMAND_MOUNT);

		if (tree < 0)
			return share->type == MOUNT_DIRECTORY ? permit_blame_mount(&reply->why)
							      : tree;
		command.mount.type = share->type;
		command.mount.writable = share->writable;
		if (share->type == MOUNT_WORKSPACE || share->type == MOUNT_DIRECTORY)
			FORMAT(command.mount.path, "%s", share->path);
		int r = message_send(init_fd, &command, sizeof(command),
				     &(struct fds){ 1, { tree } }, 0);
		if (r < 0)
			return step_failed(&reply->why, "hand over a mount", r);
	}
	return 0;
}

void shares_send(const struct shares *shares, int init_fd, int reply_fd)
{
	int keep[] = { init_fd,
		       reply_fd,
		       shares->caller_namespace_fd,
		       shares->caller_root_fd,
		       shares->preparer_pidfd,
		       shares->init_pidfd };
	struct share_reply reply = { 0 };

	if (process_close_others(keep, COUNT(keep)) < 0)
		_exit(EXIT_FAILURE);
	if (shares->look_only)
		look_at_all(shares, &reply);
	else
		send_all(shares, init_fd, &reply);
	message_send(reply_fd, &reply, sizeof(reply), NULL, 0);
	_exit(EXIT_SUCCESS);
}
