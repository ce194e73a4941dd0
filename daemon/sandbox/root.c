#include "sandbox/root.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/paths.h"
#include "base/syscalls.h"

static const struct {
	const char *path, *text;
} links[] = {
	{ "/dev/fd", "/proc/self/fd" },       { "/dev/stdin", "/proc/self/fd/0" },
	{ "/dev/stdout", "/proc/self/fd/1" }, { "/dev/stderr", "/proc/self/fd/2" },
	{ "/dev/ptmx", "pts/ptmx" },          
	{ "/etc/mtab", "/proc/self/mounts" },
}, files[] = {
	{ "/etc/passwd", "root:x:0:0::/:/bin/false\nsnip:x:1000:1000:snip:/snip/home:/bin/bash\n"
	                 "nobody:x:65534:65534::/:/bin/false\n" },
	{ "/etc/group", "root:x:0:\nsnip:x:1000:\nnogroup:x:65534:\n" },
	{ "/etc/hosts", "127.0.0.1 localhost snip\n::1 localhost ip6-localhost\n" },
	{ "/etc/hostname", "snip\n" },
	{ "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n" },
};

/* All on one tmpfs, so that one cap covers them. */
static const struct {
	const char *path, *also_at;
	mode_t mode;
} scratch_dirs[] = {
	{ "/snip/home", NULL, 0755 },       { FILES_DIR, NULL, 0755 },
	{ CODE_DIR, NULL, 0755 },           { "/snip/out", NULL, 0755 },
	{ "/snip/out/images", NULL, 0755 }, { "/snip/tmp", "/tmp", 01777 },
	{ "/snip/shm", "/dev/shm", 01777 }, { "/snip/var-tmp", "/var/tmp", 01777 },
	{ "/snip/mnt", "/mnt", 01777 },
};

/* Where each sandbox mounts a file system of its own. */
static const char *const places[] = { "/proc", "/snip",    "/tmp",    "/var/tmp",
				      "/mnt",  "/dev/shm", "/dev/pts" };

bool root_is_per_sandbox(const char *path)
{
	for (size_t i = 0; i < COUNT(places); i++)
		if (path_within(path, places[i]))
			return true;
	return false;
}

bool root_may_be_per_sandbox(const char *pattern)
{
	size_t plain = strcspn(pattern, "*?[\\");

	for (size_t i = 0; i < COUNT(places); i++)
		if (strncmp(pattern, places[i], MIN(plain, strlen(places[i]))) == 0)
			return true;
	return false;
}

/* Covers the old root with an empty tmpfs, and makes that the working directory. */
static int start_root(void)
{
	auto_close int fs = fsopen("tmpfs", FSOPEN_CLOEXEC);

	TRY_SYS(fs);
	TRY_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	TRY_SYS(fsconfig(fs, FSCONFIG_SET_STRING, "mode", "0755", 0));
	TRY_SYS(fsconfig(fs, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	auto_close int root = fsmount(fs, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
	TRY_SYS(root);
	TRY_SYS(move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH));
	return or_errno(fchdir(root));
}

static int drop_old_root(void)
{
	TRY_SYS(syscall(SYS_pivot_root, ".", "."));
	TRY_SYS(umount2(".", MNT_DETACH));
	return or_errno(chdir("/"));
}

static int seal_root(void)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY };

	return or_errno(mount_setattr(AT_FDCWD, "/", 0, &attr, sizeof(attr)));
}

static int mount_new(struct parts *parts, const char *type, const char *path, unsigned long flags,
		     const char *options)
{
	parts->culprit = path;
	TRY(make_mount_point(path, true));
	return or_errno(mount(type, path, type, MS_NOSUID | flags, options));
}

static int put_file(const char *path, const void *data, size_t size)
{
	TRY(make_parents(path));
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	TRY_SYS(fd);
	return write_all(fd, data, size);
}

static int put_link(const char *path, const char *target)
{
	TRY(make_parents(path));
	return symlink(target, path) < 0 && errno != EEXIST ? -errno : 0;
}

static int make_scratch(struct parts *parts, const struct plan *plan, id_t owner)
{
	uint64_t bytes = plan->scratch_bytes;
	char options[128];

	FORMAT(options, "mode=0755,size=%" PRIu64 ",nr_inodes=%" PRIu64, bytes, bytes / (2 * KIB));
	TRY(mount_new(parts, "tmpfs", "/snip", MS_NODEV, options));
	for (size_t i = 0; i < COUNT(scratch_dirs); i++) {
		const char *path = scratch_dirs[i].path, *also_at = scratch_dirs[i].also_at;

		TRY_SYS(mkdir(path, scratch_dirs[i].mode));
		if (also_at) {
			TRY(make_mount_point(also_at, true));
			TRY_SYS(mount(path, also_at, NULL, MS_BIND, NULL));
		} else {
			TRY_SYS(chown(path, owner, owner));
		}
	}
	if (!plan->wall.length)
		return 0;
	return put_file("/snip/wall", plan->wall.code,
			plan->wall.length * sizeof(*plan->wall.code));
}

static int mount_proc(struct parts *parts, const char *path)
{
	return mount_new(parts, "proc", path, MS_NODEV | MS_NOEXEC, "hidepid=invisible");
}

static int mount_writable(struct parts *parts, const struct plan *plan, id_t owner)
{
	TRY(make_scratch(parts, plan, owner));
	return mount_new(parts, "devpts", "/dev/pts", MS_NOEXEC, "ptmxmode=0666,mode=0600,max=16");
}

static int make_up_files(struct parts *parts)
{
	for (size_t i = 0; i < COUNT(links); i++)
		TRY(put_link(parts->culprit = links[i].path, links[i].text));
	for (size_t i = 0; i < COUNT(files); i++)
		TRY(put_file(parts->culprit = files[i].path, files[i].text, strlen(files[i].text)));
	return 0;
}

static int put_copy(const char *path, int from)
{
	auto_close int to = open_resolving(AT_FDCWD, path, O_WRONLY | O_TRUNC, RESOLVE_NO_XDEV);
	struct stat st;

	TRY(to);
	TRY_SYS(fstat(from, &st));
	TRY(sendfile(to, from, NULL, (size_t)st.st_size) == st.st_size ? 0 : -EIO);
	TRY_SYS(fchmod(to, st.st_mode & 0755));
	return or_errno(futimens(to, (struct timespec[]){ st.st_atim, st.st_mtim }));
}

static int attach(struct parts *parts, const struct part *part)
{
	parts->culprit = part->path;
	if (part->link)
		return put_link(part->path, part->link);
	TRY(make_mount_point(part->path, part->directory));
	if (part->contents >= 0)
		return put_copy(part->path, part->contents);
	return or_errno(move_mount(part->tree, "", AT_FDCWD, part->path,
				   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS));
}

int root_enter(struct parts *parts, const struct plan *plan, id_t owner)
{
	umask(0);
	TRY(start_root());
	/* A user namespace may mount proc only while its mount namespace has a whole one. */
	TRY(mount_proc(parts, "proc"));
	TRY(drop_old_root());
	TRY(mount_writable(parts, plan, owner));
	TRY(make_up_files(parts));
	FOR_EACH_PART(part, parts)
		TRY(attach(parts, part));
	parts->culprit = NULL;
	return seal_root();
}

int root_enter_empty(void)
{
	TRY(start_root());
	TRY(drop_old_root());
	return seal_root();
}

/* The host could remove or rename a mount point in its own directory, and the mount with it. */
static int check_on_root(const char *path)
{
	auto_close int fd = open_resolving(AT_FDCWD, path, O_PATH, RESOLVE_NO_XDEV);

	return fd == -ENOENT ? 0 : fd;
}

int root_enter_shared(struct parts *parts, int proc)
{
	umask(0);
	TRY(start_root());
	TRY_SYS(mkdir("proc", 0755));
	TRY_SYS(move_mount(proc, "", AT_FDCWD, "proc", MOVE_MOUNT_F_EMPTY_PATH));
	TRY(drop_old_root());
	TRY(seal_root());
	/* In a sandbox's copy the kernel locks this on top, as it does every mount's flags. */
	TRY(start_root());
	TRY_SYS(chroot("."));

	TRY(make_up_files(parts));
	FOR_EACH_PART(part, parts) {
		if (root_is_per_sandbox(part->path))
			continue;
		for (size_t i = 0; i < COUNT(places); i++)
			TRY(path_within(places[i], part->path) ? -EEXIST : 0);
		TRY(part->link ? 0 : check_on_root(part->path));
		TRY(attach(parts, part));
	}
	/* Last, so that a link cannot have led a part beneath one. */
	for (size_t i = 0; i < COUNT(places); i++) {
		TRY(make_parents(places[i]));
		TRY_SYS(mkdir(places[i], 0755));
	}
	return seal_root();
}

int root_complete(struct parts *parts, const struct plan *plan, id_t owner)
{
	umask(0);
	TRY(mount_proc(parts, "/proc"));
	TRY(mount_writable(parts, plan, owner));
	FOR_EACH_PART(part, parts)
		if (root_is_per_sandbox(part->path))
			TRY(attach(parts, part));
	parts->culprit = NULL;
	return 0;
}
