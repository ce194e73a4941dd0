/*
 * Keeps git right in a session while the person goes on committing. The host's refs show through
 * the overlay, so the index and the objects must keep up with them. What fails here is left to git
 * to report.
 */
#include <dirent.h>
#include <fcntl.h>

#include "base/gitdir.h"
#include "base/paths.h"
#include "runners/draft/git.h"

#define LAST_HEAD STATE_DIR "/head"
/* Within objects/. */
#define STORE "draft"

/* Whether the run made it, so that it hides whatever the host puts there later. */
static bool is_own(int dir_fd, const char *name)
{
	struct stat st;

	return fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && st.st_ino == layer_ino(&st);
}

static bool ask_git(const char *const *args, struct buffer *output)
{
	struct git git = git_start(".git", roots[DRAFT].path, args);

	git_read(&git, output, KIB);
	if (output->size)
		output->data[strcspn(output->data, "\n")] = '\0';
	return git_finish(&git) == 0;
}

/* Empty before the first commit. */
static const char *head(struct buffer *id)
{
	ask_git((const char *[]){ "rev-parse", "--quiet", "--verify", "HEAD", NULL }, id);
	return id->size ? id->data : "";
}

static int open_objects(int git_fd)
{
	char common[PATH_MAX];

	/* A linked work tree's are in the main one's directory. */
	read_text_at(git_fd, "commondir", common, sizeof(common));
	auto_free char *path =
		format("%.*s/objects", (int)strcspn(common, "\r\n") ?: 1, *common ? common : ".");

	return or_errno(openat(git_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

static int name_store(int objects)
{
	char named[4 * KIB];

	mkdirat(objects, STORE, 0777);
	mkdirat(objects, "info", 0777);
	read_text_at(objects, "info/alternates", named, sizeof(named));
	if (strstr(named, "\n" STORE "\n"))
		return 0;
	auto_close int fd =
		openat(objects, "info/alternates", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);

	TRY_SYS(fd);
	return write_all(fd, "\n" STORE "\n", sizeof(STORE) + 1);
}

static int move_to_store(int objects, const char *name)
{
	char stored[16];

	TRY(name_store(objects));
	mkdirat(objects, FORMAT(stored, STORE "/%s", name), 0777);
	auto_close int to = openat(objects, stored, O_PATH | O_DIRECTORY | O_CLOEXEC);
	TRY_SYS(to);
	int from = openat(objects, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	TRY_SYS(from);
	DIR *dir = must(fdopendir(from));

	/* A git that is still at work keeps its tmp_obj_ file. */
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (!strpbrk(entry->d_name, "._"))
			renameat(from, entry->d_name, to, entry->d_name);
	closedir(dir);
	return or_errno(unlinkat(objects, name, AT_REMOVEDIR));
}

/* A directory that the run made in objects/ would hide the host's later objects of that prefix. */
static void uncover_objects(int git_fd)
{
	auto_close int objects = open_objects(git_fd);
	char name[4];

	if (objects < 0 || is_own(objects, "."))
		return;
	for (unsigned prefix = 0; prefix < 256; prefix++)
		if (is_own(objects, FORMAT(name, "%02x", prefix)))
			move_to_store(objects, name);
}

void repository_after_call(void)
{
	auto_close int git_fd = gitdir_open(roots[DRAFT].fd, "");
	auto_buffer struct buffer id = { 0 };

	if (git_fd < 0)
		return;
	uncover_objects(git_fd);
	if (is_own(git_fd, "index") && make_mount_point(LAST_HEAD, false) == 0)
		write_text_at(AT_FDCWD, LAST_HEAD, head(&id));
}

void repository_before_call(void)
{
	auto_buffer struct buffer id = { 0 }, unused = { 0 };
	char old[128];

	if (read_text_at(AT_FDCWD, LAST_HEAD, old, sizeof(old)) < 0 || unlink(LAST_HEAD) < 0)
		return;
	const char *new = head(&id);

	if (!*new || same(old, new))
		return;
	/* As in a checkout, what the run has staged stays, unless the host's commits clash with it.
	 */
	if (!ask_git((const char *[]){ "read-tree", "-im", old, new, NULL }, &unused))
		ask_git((const char *[]){ "read-tree", "-im", new, NULL }, &unused);
}
