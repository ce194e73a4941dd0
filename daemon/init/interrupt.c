/*
 * Interrupts a session's call, as Ctrl-C would. In a background session that spares what earlier
 * calls left running: their threads, their processes, and whatever those start.
 */
#include "init/init.h"

#include <dirent.h>
#include <signal.h>

/* Processes that keep forking must not keep init from its other work. */
#define MOST_PIDS 32768

struct pids {
	size_t count;
	pid_t pid[MOST_PIDS];
};

static struct pids spared, found;

static void add(struct pids *pids, pid_t pid)
{
	if (pids->count < MOST_PIDS)
		pids->pid[pids->count++] = pid;
}

static bool is_spared(pid_t pid)
{
	for (size_t i = 0; i < spared.count; i++)
		if (spared.pid[i] == pid)
			return true;
	return false;
}

/* Adds the children of the threads that are not spared. False if the kernel lists none. */
static bool find_children(pid_t parent, struct pids *threads)
{
	char path[64], number[16];
	DIR *tasks = opendir(FORMAT(path, "/proc/%d/task", parent));
	bool is_listed = false;

	if (!tasks)
		return false;
	for (struct dirent *task; (task = readdir(tasks));) {
		pid_t thread = (pid_t)strtol(task->d_name, NULL, 10);

		if (!thread || is_spared(thread))
			continue;
		if (threads && thread != parent)
			add(threads, thread);
		FILE *list = fopen(FORMAT(path, "/proc/%d/task/%d/children", parent, thread), "re");
		if (!list)
			continue;
		is_listed = true;
		while (fscanf(list, "%15s", number) == 1)
			add(&found, (pid_t)strtol(number, NULL, 10));
		(void)fclose(list);
	}
	closedir(tasks);
	return is_listed;
}

void interrupt_prepare(pid_t runner)
{
	spared.count = found.count = 0;
	find_children(runner, &spared);
	for (size_t i = 0; i < found.count; i++)
		add(&spared, found.pid[i]);
}

static bool is_foreground(pid_t pid, pid_t runner)
{
	return !is_spared(pid) && getpgid(pid) == runner;
}

void interrupt_call(pid_t runner, bool background)
{
	found.count = 0;
	if (!background || !find_children(runner, NULL)) {
		kill(-runner, SIGINT);
	} else {
		/* All are found first, since a process that ends loses its children. */
		for (size_t i = 0; i < found.count; i++)
			if (is_foreground(found.pid[i], runner))
				find_children(found.pid[i], NULL);
		kill(runner, SIGINT);
		for (size_t i = 0; i < found.count; i++)
			if (is_foreground(found.pid[i], runner))
				kill(found.pid[i], SIGINT);
	}
	/* For a runner that keeps its foreground in other groups. Any other ignores this. */
	if (background)
		kill(runner, SIGURG);
}
