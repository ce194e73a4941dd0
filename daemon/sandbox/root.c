#include "sandbox/root.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/paths.h"
#include "base/syscalls.h"

#define LOCKED_DOWN (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
				       "/dev/random", "/dev/urandom", "/dev/tty" };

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
};

static int add_part(struct root *root, int source, const char *path, uint64_t attributes)
{
	struct mount_attr attr = { .attr_set = attributes, .propagation = MS_PRIVATE };
	struct root_part part = { .path = must(strdup(path)), .fd = -1 };
	struct stat st;

	root->parts = must(reallocarray(root->parts, root->count + 1, sizeof(part)));
	root->parts[root->count] = part;
	struct root_part *added = &root->parts[root->count++];
	root->culprit = added->path;
	TRY(source);
	TRY_SYS(fstat(source, &st));
	added->directory = S_ISDIR(st.st_mode);
	if (S_ISLNK(st.st_mode)) {
		added->link = must(calloc(1, PATH_MAX));
		return or_errno(readlinkat(source, "", added->link, PATH_MAX - 1));
	}
	added->fd = open_tree(source, "",
			      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
	TRY_SYS(added->fd);
	return or_errno(
		mount_setattr(added->fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &attr, sizeof(attr)));
}

static int add_host_part(struct root *root, const char *source, const char *path,
			 uint64_t attributes)
{
	auto_close int fd = open_resolving(AT_FDCWD, source, O_PATH, 0);

	return add_part(root, fd, path, attributes);
}

static int add_system_part(struct root *root, int system, const char *path)
{
	auto_close int fd = open_resolving(system, path, O_PATH | O_NOFOLLOW, RESOLVE_IN_ROOT);

	return fd == -ENOENT ? 0 : add_part(root, fd, path, LOCKED_DOWN);
}

static int is_fatal(const char *path UNUSED, int error)
{
	return error != ENOENT && error != ENOTDIR;
}

/* By itself, glob takes a failure to read a directory for the end of it. */
static int listing_error;

static struct dirent *read_listing(void *dir)
{
	errno = 0;
	struct dirent *entry = readdir(dir);

	if (!entry && errno)
		listing_error = -errno;
	return entry;
}

static void *open_listing(const char *path)
{
	return opendir(path);
}

static void close_listing(void *dir)
{
	closedir(dir);
}

/* `system` is the working directory too. */
static int add_matches(struct root *root, int system, const char *pattern)
{
	__attribute__((cleanup(globfree))) glob_t found = {
		.gl_opendir = open_listing,
		.gl_readdir = read_listing,
		.gl_closedir = close_listing,
		.gl_stat = stat,
		.gl_lstat = lstat,
	};
	char path[PATH_MAX];

	listing_error = 0;
	int r = glob(pattern + 1, GLOB_NOMAGIC | GLOB_ALTDIRFUNC, is_fatal, &found);

	root->culprit = pattern;
	TRY(listing_error);
	if (r != 0 && r != GLOB_NOMATCH)
		return -EIO;
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(add_system_part(root, system, FORMAT(path, "/%s", found.gl_pathv[i])));
	return 0;
}

int root_gather(struct root *root, const struct plan *plan)
{
	struct rows rows = plan_rows(plan);
	auto_close int system = -1;

	for (size_t i = 0; i < COUNT(devices); i++)
		TRY(add_host_part(root, devices[i], devices[i],
				  MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC));
	for (struct row row; row_next(&rows, &row);) {
		if (row.type == PLAN_MOUNT)
			TRY(add_host_part(root, row.text[0], row.text[1], LOCKED_DOWN));
		if (row.type == PLAN_SYSTEM)
			TRY(add_matches(root, system, row.text[0]));
		if (row.type != PLAN_ROOT)
			continue;
		root->culprit = row.text[0];
		TRY_SYS(system = open(row.text[0], O_PATH | O_DIRECTORY | O_CLOEXEC));
		TRY_SYS(fchdir(system));
	}
	root->culprit = NULL;
	return or_errno(chdir("/"));
}

void root_free(struct root *root)
{
	for (struct root_part *part = root->parts; part < root->parts + root->count; part++) {
		close_fd(&part->fd);
		free(part->path);
		free(part->link);
	}
	free(root->parts);
	*root = (struct root){ 0 };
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

static int mount_new(struct root *root, const char *type, const char *path, unsigned long flags,
		     const char *options)
{
	root->culprit = path;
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

static int make_scratch(struct root *root, const struct plan *plan, id_t owner)
{
	uint64_t bytes = plan->scratch_bytes;
	char options[128];

	FORMAT(options, "mode=0755,size=%" PRIu64 ",nr_inodes=%" PRIu64, bytes, bytes / (2 * KIB));
	TRY(mount_new(root, "tmpfs", "/snip", MS_NODEV, options));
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

int root_enter(struct root *root, const struct plan *plan, id_t owner)
{
	umask(0);
	TRY(start_root());
	/* A user namespace may mount proc only while the host's is still in sight. */
	TRY(mount_new(root, "proc", "proc", MS_NODEV | MS_NOEXEC, "hidepid=invisible"));
	TRY(drop_old_root());
	TRY(make_scratch(root, plan, owner));
	TRY(mount_new(root, "devpts", "/dev/pts", MS_NOEXEC, "ptmxmode=0666,mode=0600,max=16"));
	for (size_t i = 0; i < COUNT(links); i++)
		TRY(put_link(root->culprit = links[i].path, links[i].text));
	for (size_t i = 0; i < COUNT(files); i++)
		TRY(put_file(root->culprit = files[i].path, files[i].text, strlen(files[i].text)));

	for (struct root_part *part = root->parts; part < root->parts + root->count; part++) {
		root->culprit = part->path;
		if (part->link) {
			TRY(put_link(part->path, part->link));
			continue;
		}
		TRY(make_mount_point(part->path, part->directory));
		TRY_SYS(move_mount(part->fd, "", AT_FDCWD, part->path,
				   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS));
	}
	root->culprit = NULL;
	return seal_root();
}

int root_enter_empty(void)
{
	TRY(start_root());
	TRY(drop_old_root());
	return seal_root();
}
