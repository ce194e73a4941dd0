#include "lib/journal.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/gitdir.h"

enum action {
	SPARE,
	FOLDER,
	ASIDE,
	PLACED
};

struct journal_step {
	enum action action;
	char *path;
	const char *spare; /* that it was moved to or from */
};

static const char *note_step(struct journal *journal, enum action action, char *path,
			     const char *spare)
{
	if (journal->count % 256 == 0)
		journal->steps = must(reallocarray(journal->steps, journal->count + 256,
						   sizeof(*journal->steps)));
	journal->steps[journal->count++] = (struct journal_step){ action, must(path), spare };
	return path;
}

/* A file system may have other spellings of a name, and .git may be a link. */
static bool is_git(int dir_fd, const char *name)
{
	struct stat git, st;

	return fstatat(dir_fd, ".git", &git, 0) == 0 &&
	       fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && is_same_file(&git, &st);
}

int journal_reach(const struct journal *journal, const char *path, const char **rest)
{
	auto_close int fd = fcntl(journal->root_fd, F_DUPFD_CLOEXEC, 0);
	struct stat repository = { 0 }, st;

	TRY_SYS(fd);
	for (*rest = path;; *rest = strchr(*rest, '/') + 1) {
		auto_free char *name = must(strndup(*rest, strcspn(*rest, "/")));

		if (is_git(fd, name))
			return -EPERM;
		if (!strchr(*rest, '/'))
			return take_fd(&fd);
		int next =
			or_errno(openat(fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));

		if (next == -ENOENT || next == -ENOTDIR)
			return take_fd(&fd);
		TRY(next);
		gitdir_look(fd, "", &repository);
		close(fd);
		fd = next;
		TRY_SYS(fstat(fd, &st));
		if (is_same_file(&repository, &st))
			return -EPERM;
	}
}

static int open_parent(const struct journal *journal, const char *path)
{
	const char *rest = "";
	auto_close int fd = journal_reach(journal, path, &rest);

	TRY(fd);
	return strchr(rest, '/') ? -ENOTDIR : take_fd(&fd);
}

static int move(const struct journal *journal, const char *from, const char *to)
{
	auto_close int from_fd = open_parent(journal, from), to_fd = open_parent(journal, to);
	struct stat st;

	TRY(from_fd);
	TRY(to_fd);
	int r = or_errno(renameat2(from_fd, basename(from), to_fd, basename(to), RENAME_NOREPLACE));

	if (r != -EINVAL) /* a file system that lacks the flag */
		return r;
	if (fstatat(to_fd, basename(to), &st, AT_SYMLINK_NOFOLLOW) == 0)
		return -EEXIST;
	return or_errno(renameat(from_fd, basename(from), to_fd, basename(to)));
}

static int remove_path(const struct journal *journal, const char *path, int flags)
{
	auto_close int fd = open_parent(journal, path);

	TRY(fd);
	return or_errno(unlinkat(fd, basename(path), flags));
}

static char *unused_path(struct journal *journal, const char *path, const char *rest)
{
	if (!journal->mark[0])
		FORMAT(journal->mark, ".snipctl-%" PRIx64 "-", now_us() << 22 | (uint64_t)getpid());
	return format("%.*s%s%zu", (int)(rest - path), path, journal->mark, journal->count);
}

const char *journal_spare(struct journal *journal, const char *path, const char *rest)
{
	return note_step(journal, SPARE, unused_path(journal, path, rest), NULL);
}

int journal_set_aside(struct journal *journal, const char *path, const char **aside)
{
	*aside = journal_spare(journal, path, basename(path));
	TRY(move(journal, path, *aside));
	note_step(journal, ASIDE, strdup(path), *aside);
	return 0;
}

/* Checks that a directory holds only directories and spare files, and perhaps removes it. */
static int sweep(const struct journal *journal, int dir_fd, const char *name, bool removing)
{
	int r = or_errno(openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));

	if (r == -ENOTDIR && starts_with(name, journal->mark))
		return removing ? or_errno(unlinkat(dir_fd, name, 0)) : 0;
	TRY(r == -ENOTDIR ? -EEXIST : r);
	DIR *dir = must(fdopendir(r));

	for (struct dirent *entry; r >= 0 && (entry = readdir(dir));)
		if (path_is_plain(entry->d_name))
			r = sweep(journal, dirfd(dir), entry->d_name, removing);
	closedir(dir);
	TRY(r);
	return removing ? or_errno(unlinkat(dir_fd, name, AT_REMOVEDIR)) : 0;
}

int take_folder_owner(int dir_fd, const char *name)
{
	struct stat folder;

	if (geteuid() != 0)
		return 0;
	TRY_SYS(fstat(dir_fd, &folder));
	return or_errno(fchownat(dir_fd, name, folder.st_uid, folder.st_gid, AT_SYMLINK_NOFOLLOW));
}

/* Returns the directory that is to hold `path`. */
static int make_folders(struct journal *journal, const char *path)
{
	for (;;) {
		const char *rest = "";
		auto_close int fd = journal_reach(journal, path, &rest);
		const char *slash = strchr(rest, '/');

		if (fd < 0 || !slash)
			return take_fd(&fd);
		auto_free char *folder = must(strndup(path, (size_t)(slash - path)));

		TRY_SYS(mkdirat(fd, basename(folder), 0777));
		note_step(journal, FOLDER, strdup(folder), NULL);
		TRY(take_folder_owner(fd, basename(folder)));
	}
}

int journal_place(struct journal *journal, const char *spare, const char *path)
{
	auto_close int fd = make_folders(journal, path);
	const char *aside;

	TRY(fd);
	int r = sweep(journal, fd, basename(path), false);

	if (r != -ENOENT)
		TRY(r < 0 ? r : journal_set_aside(journal, path, &aside));
	TRY(move(journal, spare, path));
	note_step(journal, PLACED, strdup(path), spare);
	return is_git(fd, basename(path)) ? -EPERM : 0;
}

static void end(struct journal *journal)
{
	while (journal->count)
		free(journal->steps[--journal->count].path);
	free(journal->steps);
	journal->steps = NULL;
}

bool journal_undo(struct journal *journal)
{
	bool whole = true;

	for (size_t i = journal->count; i--;) {
		const struct journal_step *step = &journal->steps[i];

		if (step->action == ASIDE && move(journal, step->spare, step->path) < 0) {
			whole = false;
			i--; /* the step before named the spare file, which is now the only copy */
		} else if (step->action != ASIDE) {
			remove_path(journal, step->path, step->action == FOLDER ? AT_REMOVEDIR : 0);
		}
	}
	end(journal);
	return whole;
}

/* As git does, removes the directories that a deletion has left empty. */
static void prune(const struct journal *journal, char *path)
{
	for (char *slash; (slash = strrchr(path, '/'));) {
		*slash = '\0';
		if (remove_path(journal, path, AT_REMOVEDIR) < 0)
			return;
	}
}

void journal_keep(struct journal *journal)
{
	for (size_t i = 0; i < journal->count; i++) {
		const struct journal_step *step = &journal->steps[i];
		auto_close int fd = step->action == ASIDE ? open_parent(journal, step->spare) : -1;

		if (fd >= 0 && sweep(journal, fd, basename(step->spare), true) == 0)
			prune(journal, step->path);
	}
	end(journal);
}
