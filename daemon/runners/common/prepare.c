/*
 * snip-prepare PATTERN... -- [COMMAND...]: the runner of a preparer. It runs COMMAND, says that it
 * is ready, and ends once anything that the patterns match has changed. Runs confined.
 */
#include "runners/common/job.h"

#include <err.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define CHANGES                                                                                    \
	(IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_DELETE_SELF)
#define LAST_WORDS 1000

static int watcher;

static void watch(const char *path, uint32_t events)
{
	/* What this user cannot read, a compiler cannot either. */
	if (inotify_add_watch(watcher, path, events | IN_MASK_ADD) < 0 && errno != ENOENT &&
	    errno != EACCES && errno != ENOTDIR && errno != ELOOP)
		err(EXIT_FAILURE, "watch %s (name fewer folders in 'watch')", path);
}

static void watch_trees(char **tops)
{
	FTS *walk =
		must(fts_open(tops, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL));

	for (const FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D || entry->fts_level == FTS_ROOTLEVEL)
			watch(entry->fts_path, CHANGES);
	fts_close(walk);
}

static void watch_pattern(char *pattern)
{
	struct stat above, scratch;
	glob_t found;

	if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0) {
		watch_trees(found.gl_pathv);
		globfree(&found);
		if (!strpbrk(pattern, "*?["))
			return;
	}
	/* Something that matches may yet appear. */
	pattern[strcspn(pattern, "*?[")] = '\0';
	for (char *slash; (slash = strrchr(pattern, '/')) && slash > pattern;) {
		*slash = '\0';
		if (stat(pattern, &above) < 0)
			continue;
		if (stat(".", &scratch) == 0 && scratch.st_dev != above.st_dev)
			watch(pattern, IN_CREATE | IN_MOVED_TO);
		return;
	}
}

/* Nobody reads our pipes unless we fail, so what it prints goes to a file. */
static void run(char **command)
{
	int said = memfd_create("said", MFD_CLOEXEC), status;
	pid_t pid = said < 0 ? -1 : fork();

	if (pid == 0) {
		close(JOB_FD);
		if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
		    dup2(said, STDOUT_FILENO) >= 0 && dup2(said, STDERR_FILENO) >= 0)
			execv(command[0], command);
		err(EXIT_CANNOT_RUN, "%s", command[0]);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		err(EXIT_CANNOT_RUN, "%s", command[0]);
	if (status != 0) {
		off_t end = lseek(said, 0, SEEK_END), from = MAX(end - LAST_WORDS, 0);

		sendfile(STDERR_FILENO, said, &from, LAST_WORDS);
		exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	}
}

int main(int argc UNUSED, char **argv)
{
	char event[sizeof(struct inotify_event) + NAME_MAX + 1];

	watcher = inotify_init1(IN_CLOEXEC);
	if (watcher < 0)
		err(EXIT_FAILURE, "watch the runtime");
	for (argv++; *argv && !same(*argv, "--"); argv++)
		watch_pattern(*argv);
	if (*argv && argv[1])
		run(argv + 1);
	job_say_ready();
	return read(watcher, event, sizeof(event)) < 0;
}
