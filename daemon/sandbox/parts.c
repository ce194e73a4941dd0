#include "sandbox/parts.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <time.h>

#include "base/paths.h"
#include "base/syscalls.h"

#define LARGEST_COPY (256 * KIB)
#define LOCKED_DOWN (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
				       "/dev/random", "/dev/urandom", "/dev/tty" };

/*
 * The kernel's own files have no blocks, and change without a trace. So may any file, within one
 * tick of its last change.
 */
static bool is_plain_setting(const char *path, const struct statx *st)
{
	return path_within(path, "/etc") && S_ISREG(st->stx_mode) && st->stx_mode & S_IROTH &&
	       st->stx_blocks && st->stx_size <= LARGEST_COPY &&
	       time(NULL) > st->stx_ctime.tv_sec + 2;
}

/* Takes over `source`, which may be -errno. */
static int add_part(struct parts *parts, int source, const char *path, uint64_t attributes)
{
	char link[PATH_MAX];
	struct statx st;

	parts->list = must(reallocarray(parts->list, parts->count + 1, sizeof(*parts->list)));
	struct part *part = &parts->list[parts->count++];
	*part = (struct part){ must(strdup(path)), NULL, source, -1, -1, attributes, false, false };
	parts->culprit = part->path;
	TRY(source);
	TRY_SYS(statx(source, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &st));
	part->directory = S_ISDIR(st.stx_mode);
	part->may_copy = is_plain_setting(path, &st);
	buffer_add(&parts->identity, path, strlen(path) + 1);
	if (S_ISLNK(st.stx_mode)) {
		int size = or_errno(readlinkat(source, "", link, sizeof(link)));

		TRY(size);
		part->link = must(strndup(link, (size_t)size));
		buffer_add(&parts->identity, part->link, (size_t)size + 1);
		return 0;
	}
	/* A mount keeps its inode's number in use, but not on a remote file system. */
	uint64_t numbers[] = { 0,
			       st.stx_dev_major,
			       st.stx_dev_minor,
			       st.stx_ino,
			       (uint64_t)st.stx_btime.tv_sec,
			       st.stx_btime.tv_nsec,
			       part->may_copy ? (uint64_t)st.stx_ctime.tv_sec : 0 };
	buffer_add(&parts->identity, numbers, sizeof(numbers));
	return 0;
}

static int add_host_part(struct parts *parts, const char *source, const char *path,
			 uint64_t attributes)
{
	return add_part(parts, open_resolving(AT_FDCWD, source, O_PATH, 0), path, attributes);
}

static int add_system_part(struct parts *parts, int system, const char *path, const char *inside)
{
	int fd = open_resolving(system, path, O_PATH | O_NOFOLLOW, RESOLVE_IN_ROOT);

	return fd == -ENOENT ? 0 : add_part(parts, fd, *inside ? inside : path, LOCKED_DOWN);
}

static int is_fatal(const char *path UNUSED, int error)
{
	return error != ENOENT && error != ENOTDIR;
}

/* By itself, glob takes a failure to look at a file for its absence. */
static int listing_error;

static int look_at(const char *path, struct stat *st, int flags)
{
	int r = fstatat(AT_FDCWD, path, st, flags);

	if (r < 0 && errno != ELOOP && is_fatal(path, errno))
		listing_error = -errno;
	return r;
}

static int look_through(const char *path, struct stat *st)
{
	return look_at(path, st, 0);
}

static int look_at_link(const char *path, struct stat *st)
{
	return look_at(path, st, AT_SYMLINK_NOFOLLOW);
}

static void *open_listing(const char *path)
{
	return opendir(path);
}

static struct dirent *read_listing(void *dir)
{
	errno = 0;
	struct dirent *entry = readdir(dir);

	listing_error = entry || !errno ? listing_error : -errno;
	return entry;
}

static void close_listing(void *dir)
{
	closedir(dir);
}

/* `system` is the working directory too. */
static int add_matches(struct parts *parts, int system, const char *pattern, const char *inside)
{
	__attribute__((cleanup(globfree))) glob_t found = {
		.gl_opendir = open_listing,
		.gl_readdir = read_listing,
		.gl_closedir = close_listing,
		.gl_stat = look_through,
		.gl_lstat = look_at_link,
	};
	char path[PATH_MAX];

	listing_error = 0;
	int r = glob(pattern + 1, GLOB_NOMAGIC | GLOB_ALTDIRFUNC, is_fatal, &found);

	parts->culprit = pattern;
	TRY(listing_error);
	if (r != 0 && r != GLOB_NOMATCH)
		return -EIO;
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(add_system_part(parts, system, FORMAT(path, "/%s", found.gl_pathv[i]), inside));
	return 0;
}

int parts_find(struct parts *parts, const struct plan *plan, bool (*wanted)(const char *pattern))
{
	struct rows rows = plan_rows(plan);
	auto_close int system = -1;

	for (size_t i = 0; i < COUNT(devices); i++)
		if (!wanted || wanted(devices[i]))
			TRY(add_host_part(parts, devices[i], devices[i],
					  MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID |
						  MOUNT_ATTR_NOEXEC));
	for (struct row row; row_next(&rows, &row);) {
		if (wanted && (row.type == PLAN_MOUNT || row.type == PLAN_SYSTEM) &&
		    !wanted(row.text[*row.text[1] != '\0']))
			continue;
		if (row.type == PLAN_MOUNT)
			TRY(add_host_part(parts, row.text[0], row.text[1], LOCKED_DOWN));
		if (row.type == PLAN_SYSTEM)
			TRY(add_matches(parts, system, row.text[0], row.text[1]));
		if (row.type != PLAN_ROOT)
			continue;
		parts->culprit = row.text[0];
		TRY_SYS(system = open(row.text[0], O_PATH | O_DIRECTORY | O_CLOEXEC));
		TRY_SYS(fchdir(system));
	}
	parts->culprit = NULL;
	return or_errno(chdir("/"));
}

int parts_open_contents(struct parts *parts)
{
	char path[64];

	FOR_EACH_PART(part, parts)
		if (part->may_copy)
			TRY_SYS(part->contents =
					open(FORMAT(path, "/proc/self/fd/%d", part->source),
					     O_RDONLY | O_CLOEXEC));
	return 0;
}

int parts_detach(struct parts *parts, bool (*wanted)(const char *path))
{
	unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;

	FOR_EACH_PART(part, parts) {
		struct mount_attr attr = { .attr_set = part->attributes,
					   .propagation = MS_PRIVATE };

		if (part->link || part->contents >= 0 || (wanted && !wanted(part->path)))
			continue;
		parts->culprit = part->path;
		TRY_SYS(part->tree = open_tree(part->source, "",
					       OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole));
		TRY_SYS(mount_setattr(part->tree, "", whole, &attr, sizeof(attr)));
	}
	parts->culprit = NULL;
	return 0;
}

void parts_close_sources(struct parts *parts)
{
	FOR_EACH_PART(part, parts)
		close_fd(&part->source);
}

void parts_close_trees(struct parts *parts)
{
	FOR_EACH_PART(part, parts) {
		close_fd(&part->tree);
		close_fd(&part->contents);
	}
}

void parts_free(struct parts *parts)
{
	parts_close_sources(parts);
	parts_close_trees(parts);
	FOR_EACH_PART(part, parts) {
		free(part->path);
		free(part->link);
	}
	free(parts->list);
	buffer_free(&parts->identity);
	*parts = (struct parts){ 0 };
}
