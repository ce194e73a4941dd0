/*
 * The overlay cannot forget a file that the run once wrote, so between a session's calls the
 * host's later versions are copied in. One that cannot be stays BEHIND, and is never offered.
 */
#include <fcntl.h>
#include <sys/sendfile.h>

#include "runners/draft/draft.h"

#define SPARE ".snip-draft-copy"

static bool is_folder(enum side side, const char *path)
{
	struct stat st;

	return fstatat(roots[side].fd, path, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode);
}

static int remove_file(const struct file *file)
{
	auto_free char *path = must(strdup(file->path));

	TRY_SYS(unlinkat(roots[DRAFT].fd, path, 0));
	for (char *slash; (slash = strrchr(path, '/'));) {
		*slash = '\0';
		if (is_folder(HOST, path) || unlinkat(roots[DRAFT].fd, path, AT_REMOVEDIR) < 0)
			break;
	}
	return 0;
}

static int make_folders(const struct file *file)
{
	auto_free char *path = must(strdup(file->path));

	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (!is_folder(DRAFT, path))
			TRY_SYS(mkdirat(roots[DRAFT].fd, path, 0777));
	}
	return 0;
}

static int copy_to_spare(const struct file *file)
{
	char target[PATH_MAX] = "";
	ssize_t n;

	if (file->host.mode == BLOB_LINK) {
		TRY_SYS(readlinkat(roots[HOST].fd, file->path, target, sizeof(target) - 1));
		return or_errno(symlinkat(target, roots[DRAFT].fd, SPARE));
	}
	auto_close int from = openat(roots[HOST].fd, file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	TRY_SYS(from);
	auto_close int to =
		openat(roots[DRAFT].fd, SPARE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	TRY_SYS(to);
	while ((n = sendfile(to, from, NULL, 64 * MIB)))
		TRY_SYS(n);
	return or_errno(fchmod(to, file->host.st.st_mode & 0777));
}

static int copy_file(struct file *file)
{
	struct stat st;

	TRY(make_folders(file));
	unlinkat(roots[DRAFT].fd, file->path, AT_REMOVEDIR); /* an empty one may be in the way */
	int r = copy_to_spare(file);

	if (r == 0)
		r = or_errno(renameat(roots[DRAFT].fd, SPARE, roots[DRAFT].fd, file->path));
	if (r < 0 && r != -EEXIST)
		unlinkat(roots[DRAFT].fd, SPARE, 0);
	TRY(r);
	TRY_SYS(fstatat(roots[DRAFT].fd, file->path, &st, AT_SYMLINK_NOFOLLOW));
	file->draft = (struct version){ .mode = blob_mode(&st), .st = st };
	return 0;
}

void follow_host(struct scan *scan)
{
	/* Removals come first, as a file may take a directory's place. */
	FOR_EACH_FILE(file, scan)
		if (file->verdict == BEHIND && !file->host.mode && remove_file(file) == 0)
			file->draft = file->host;
	FOR_EACH_FILE(file, scan)
		if (file->verdict == BEHIND && file->host.mode && copy_file(file) == 0 &&
		    version_sides_agree(file))
			file->verdict = SAME;
}
