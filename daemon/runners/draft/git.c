#include "runners/draft/git.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/paths.h"

#define OWN STATE_DIR "/git"

static void put(const char *path, const char *text)
{
	need(make_mount_point(path, !text), "make", path);
	if (text)
		need(write_text_at(AT_FDCWD, path, text), "write", path);
}

const char *git_own_directory(void)
{
	static bool made;

	if (!made) {
		put(OWN "/objects", NULL);
		put(OWN "/refs", NULL);
		put(OWN "/HEAD", "ref: refs/heads/none\n");
		put(OWN "/info/attributes", "*.text diff\n*.data -diff\n");
	}
	made = true;
	return OWN;
}

struct git git_start(const char *git_dir, const char *work_tree, const char *const *args)
{
	static const char *const environment[] = {
		"GIT_CONFIG_NOSYSTEM=1",   "GIT_ATTR_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0",
		"GIT_ALLOW_PROTOCOL=none", "GIT_FLUSH=1",         NULL,
	};
	const char *argv[24] = {
		"git",           "-C", work_tree,         "--git-dir", git_dir,
		"--work-tree=.", "-c", "core.fsmonitor=", "-c",        "core.hooksPath=/dev/null",
	};
	posix_spawn_file_actions_t actions;
	int input[2], output[2];
	size_t count = 0;
	pid_t pid;

	while (argv[count])
		count++;
	while (*args && count < COUNT(argv) - 1)
		argv[count++] = *args++;
	need(or_errno(pipe2(input, O_CLOEXEC)), "start", "git");
	need(or_errno(pipe2(output, O_CLOEXEC)), "start", "git");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
	int error = posix_spawnp(&pid, "git", &actions, NULL, (char *const *)argv,
				 (char *const *)environment);
	if (error == ENOENT)
		refuse("a patch needs git, which is not installed where runs can find it");
	need(-error, "start", "git");
	posix_spawn_file_actions_destroy(&actions);
	close(input[0]);
	close(output[1]);
	return (struct git){ pid, input[1], must(fdopen(output[0], "r")) };
}

void git_read(struct git *git, struct buffer *output, size_t most)
{
	for (size_t n = 1; n && output->size <= most; buffer_commit(output, n))
		n = fread(buffer_room(output, 64 * KIB), 1, 64 * KIB, git->output);
}

int git_finish(struct git *git)
{
	int status = -1;

	close(git->input);
	fclose(git->output);
	waitpid(git->pid, &status, 0);
	*git = (struct git){ 0 };
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}
