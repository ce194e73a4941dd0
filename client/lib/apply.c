/*
 * Applies a hostile patch as the caller. Every file is checked, and every new one written under a
 * spare name, before anything moves; the moves can all be taken back.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/xattr.h>

#include "lib/journal.h"
#include "lib/patch.h"

#define ACL "system.posix_acl_access"
#define MOST_NAMED 20

/* What is known of each part. */
struct progress {
	struct stat old;
	const char *spare;
};

struct work {
	const struct patch *patch;
	struct progress *progress;
	struct journal journal;
	size_t room;
	const char *path; /* to blame */
	struct buffer stale;
	size_t stale_count;
};

static const int held_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

/* Returns the directory that holds the file; -ENOENT also if a link or a file is on the way. */
static int look(const struct work *work, const char *path, struct stat *st)
{
	const char *rest = "";
	auto_close int fd = journal_reach(&work->journal, path, &rest);

	TRY(strchr(rest, '/') && fd >= 0 ? -ENOENT : fd);
	TRY_SYS(fstatat(fd, rest, st, AT_SYMLINK_NOFOLLOW));
	return take_fd(&fd);
}

static int read_old(const struct work *work, const struct patch_end *old, struct stat *st,
		    struct buffer *content)
{
	auto_close int fd = look(work, old->path, st);
	struct blob_id id;

	TRY(fd == -ENOENT ? -ESTALE : fd);
	if (blob_mode(st) != old->mode)
		return -ESTALE;
	if (content && (uint64_t)st->st_size > PATCH_MOST_BYTES)
		return -EFBIG;
	TRY(blob_read(fd, basename(old->path), st, &id, content));
	return same(id.hex, old->id.hex) ? 0 : -ESTALE;
}

static int compare_paths(const void *path, const void *change)
{
	return strcmp(path, ((const struct patch_change *)change)->path);
}

/* Whether the patch takes away the file that is at `path`. */
static bool is_removed(const struct work *work, const char *path)
{
	const struct patch_change *change = bsearch(path, work->patch->changes, work->patch->count,
						    sizeof(*change), compare_paths);

	return change && !same(change->change, "added");
}

/* Nothing that stays may be at `path` or on the way there, but directories. */
static int check_room(const struct work *work, const char *path)
{
	const char *rest = "";
	auto_close int fd = journal_reach(&work->journal, path, &rest);
	struct stat st;

	TRY(fd);
	auto_free char *first = must(strndup(path, (size_t)(strchrnul(rest, '/') - path)));

	if (fstatat(fd, basename(first), &st, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (S_ISDIR(st.st_mode) || is_removed(work, first))
		return 0;
	return S_ISLNK(st.st_mode) && !same(first, path) ? -ELOOP : -ESTALE;
}

/* Collects the names of stale files, so that they can all be given at once. */
static int note_stale(struct work *work, const char *path, int result)
{
	work->path = path;
	if (result != -ESTALE)
		return result;
	if (work->stale_count++ < MOST_NAMED)
		buffer_printf(&work->stale, "%s%s", work->stale.size ? ", " : "", path);
	return 0;
}

static int check(struct work *work, const struct patch_part *part, struct progress *progress)
{
	const char *old = part->old.path, *new = part->new.path;

	if (old)
		TRY(note_stale(work, old, read_old(work, &part->old, &progress->old, NULL)));
	if (new && !(old && same(old, new)))
		TRY(note_stale(work, new, check_room(work, new)));
	return 0;
}

/* Root keeps the owner; anybody keeps the group if they can. */
static int keep_owner(int dir_fd, const char *name, const struct stat *old)
{
	bool root = geteuid() == 0;
	int r = or_errno(fchownat(dir_fd, name, root ? old->st_uid : (uid_t)-1, old->st_gid,
				  AT_SYMLINK_NOFOLLOW));

	return root ? r : 0;
}

/* New content never gets a set-id bit. */
static int keep_rights(const struct work *work, const struct patch_part *part, int fd)
{
	char acl[8 * KIB];
	struct stat old;
	auto_close int dir_fd = look(work, part->old.path, &old);

	TRY(dir_fd);
	auto_close int old_fd = openat(dir_fd, basename(part->old.path),
				       O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	TRY_SYS(old_fd);
	ssize_t size = fgetxattr(old_fd, ACL, acl, sizeof(acl));
	mode_t mode = old.st_mode & 01777;

	if (size > 0)
		TRY_SYS(fsetxattr(fd, ACL, acl, (size_t)size, 0));
	else
		fremovexattr(fd, ACL); /* one that the directory handed down */
	if (part->new.mode != part->old.mode)
		mode = part->new.mode == BLOB_FILE ? mode & ~0111U
						   : mode | 0100 | (mode & 044) >> 2;
	return or_errno(fchmod(fd, mode));
}

static int write_new(const struct work *work, const struct patch_part *part, int dir_fd,
		     const char *name, const struct buffer *content)
{
	if (part->new.mode == BLOB_LINK)
		return content->size && strlen(content->data) == content->size
			       ? or_errno(symlinkat(content->data, dir_fd, name))
			       : -EINVAL;
	mode_t fresh = part->new.mode == BLOB_FILE ? 0666 : 0777;
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				   part->old.path ? 0600 : fresh);

	TRY_SYS(fd);
	TRY(write_all(fd, content->data, content->size));
	if (part->old.path)
		TRY(keep_rights(work, part, fd));
	return or_errno(close(take_fd(&fd)));
}

static int prepare(struct work *work, const struct patch_part *part, struct progress *progress)
{
	auto_buffer struct buffer old = { 0 }, new = { 0 };
	const char *path = part->new.path, *rest = "";

	work->path = part->old.path ? part->old.path : path;
	if (part->old.path)
		TRY(read_old(work, &part->old, &progress->old, &old));
	TRY(hunks_apply(part, &old, &new, &work->room));
	if (!path)
		return new.size || (old.size && !part->hunks) ? -EBADMSG : 0;
	if (!same(blob_id_of(&new).hex, part->new.id.hex))
		return -EBADMSG;

	work->path = path;
	auto_close int fd = journal_reach(&work->journal, path, &rest);
	TRY(fd);
	progress->spare = journal_spare(&work->journal, path, rest);
	const char *name = basename(progress->spare);

	TRY(write_new(work, part, fd, name, &new));
	return part->old.path ? keep_owner(fd, name, &progress->old) : take_folder_owner(fd, name);
}

/* Once a file has been moved, no save by name can reach it: so look once more. */
static int set_aside(struct work *work, const struct patch_part *part, const struct stat *old)
{
	const char *aside;
	struct stat now;

	work->path = part->old.path;
	TRY(journal_set_aside(&work->journal, part->old.path, &aside));
	auto_close int fd = look(work, aside, &now);

	TRY(fd);
	return now.st_ino == old->st_ino && now.st_mode == old->st_mode &&
			       now.st_size == old->st_size &&
			       !memcmp(&now.st_mtim, &old->st_mtim, sizeof(now.st_mtim))
		       ? 0
		       : -ESTALE;
}

static bool stays_in_place(const struct patch_part *part)
{
	return part->old.path && part->new.path &&same(part->old.path, part->new.path);
}

static int take_away(struct work *work, const struct patch_part *part, struct progress *progress)
{
	return part->old.path && !stays_in_place(part) ? set_aside(work, part, &progress->old) : 0;
}

static int put_in(struct work *work, const struct patch_part *part, struct progress *progress)
{
	if (stays_in_place(part))
		TRY(set_aside(work, part, &progress->old));
	work->path = part->new.path;
	return part->new.path ? journal_place(&work->journal, progress->spare, part->new.path) : 0;
}

static bool is_interrupted(const sigset_t *blocked_before)
{
	struct sigaction action;
	sigset_t pending;

	sigpending(&pending);
	for (const int *held = held_signals; held < held_signals + COUNT(held_signals); held++)
		if (sigismember(&pending, *held) && !sigismember(blocked_before, *held) &&
		    sigaction(*held, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			return true;
	return false;
}

static int run_passes(struct work *work, const sigset_t *blocked_before)
{
	static int (*const passes[])(struct work *, const struct patch_part *,
				     struct progress *) = { check, prepare, take_away, put_in };

	for (size_t pass = 0; pass < COUNT(passes) && !work->stale_count; pass++)
		for (size_t i = 0; i < work->patch->part_count; i++) {
			TRY(passes[pass](work, &work->patch->parts[i], &work->progress[i]));
			if (is_interrupted(blocked_before))
				return -EINTR;
		}
	return work->stale_count ? -ESTALE : 0;
}

static void explain(const struct work *work, int error, struct buffer *why)
{
	static const char *const causes[] = {
		[EBADMSG] = "the patch's hunks do not match its ids",
		[EEXIST] = "something is in the way that the patch does not remove",
		[ELOOP] = "the way there leads through a link",
	};
	const char *cause = (size_t)error < COUNT(causes) ? causes[error] : NULL;

	if (error == EINTR)
		buffer_puts(why, "interrupted");
	else if (error == ESTALE)
		buffer_printf(why, "%s%s changed since the draft was made",
			      work->stale.size ? work->stale.data : work->path,
			      work->stale_count > MOST_NAMED ? " and more" : "");
	else
		buffer_printf(why, "%s: %s", work->path, cause ? cause : strerror(error));
}

static int apply_whole(struct work *work, const sigset_t *blocked_before, struct buffer *why)
{
	int r = run_passes(work, blocked_before);

	if (r == 0) {
		journal_keep(&work->journal);
		return 0;
	}
	explain(work, -r, why);
	if (journal_undo(&work->journal))
		buffer_puts(why, "; nothing was applied");
	else
		buffer_printf(why, "; some files could not be put back, and are named %s*",
			      work->journal.mark);
	return r;
}

int patch_apply(const struct patch *patch, const char *dir, struct buffer *why)
{
	auto_free struct progress *progress =
		must(calloc(patch->part_count + 1, sizeof(*progress)));
	auto_free char *real = realpath(dir, NULL);
	auto_close int fd = or_errno(real ? open(real, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1);

	if (fd < 0 || patch_path_in_git(real)) {
		buffer_printf(why, "%s: %s", dir, fd < 0 ? strerror(-fd) : "it belongs to git");
		return fd < 0 ? fd : -EPERM;
	}
	struct work work = { patch, progress, .journal.root_fd = fd, .room = PATCH_MOST_BYTES };
	struct sigaction on_large_file;
	sigset_t held, before;

	sigemptyset(&held);
	for (size_t i = 0; i < COUNT(held_signals); i++)
		sigaddset(&held, held_signals[i]);
	sigprocmask(SIG_BLOCK, &held, &before);
	sigaction(SIGXFSZ, &(struct sigaction){ .sa_handler = SIG_IGN }, &on_large_file);
	int r = apply_whole(&work, &before, why);

	buffer_free(&work.stale);
	sigaction(SIGXFSZ, &on_large_file, NULL);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return r;
}
