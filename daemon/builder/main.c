/*
 * snipd-builder: makes sandboxes and templates from flat plans, as root. It is a program of its own
 * so that what it clones holds nothing of the monitor's memory: no policy, and no other caller's
 * request. It hears only the monitor, and ends when that hangs up.
 */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/syscalls.h"
#include "builder/build.h"
#include "builder/warm.h"
#include "sandbox/process.h"

/*
 * The first act of a worker. A monitor that no longer wants the order has shut its socket, so
 * either it can end this process, or this process makes nothing.
 */
static int announce(int monitor_fd)
{
	auto_close int self = pidfd_open(getpid(), 0);

	TRY_SYS(self);
	return message_send(monitor_fd, &(struct note){ .type = NOTE_BORN }, sizeof(struct note),
			    &(struct fds){ 1, { self } }, 0);
}

/* Returns only if it cannot begin. */
static int work(const struct order *order, const struct fds *fds)
{
	struct stat st;

	close(BUILDER_MONITOR_FD);
	TRY(announce(fds->fd[ORDER_MONITOR]));
	TRY_SYS(fstat(fds->fd[ORDER_PLAN], &st));

	struct plan *plan = mmap(NULL, (size_t)st.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE,
				 fds->fd[ORDER_PLAN], 0);
	if (plan == MAP_FAILED)
		return -errno;
	if (plan->template)
		warm_start(plan, order->run_id, fds->fd[ORDER_MONITOR]);
	if (fds->count >= ORDER_TEMPLATE)
		build_sandbox(order, plan, fds);
	return -EMFILE;
}

/* Each gets a process, which is the monitor's child, so a hung file system holds up no other. */
static void take(const struct order *order, const struct fds *fds)
{
	struct note failure = { .type = NOTE_FAILED, .step = "begin to build" };
	pid_t pid = process_clone(CLONE_PARENT, -1, NULL);

	if (pid > 0)
		return;
	failure.value = -(pid ?: work(order, fds));
	message_send(fds->fd[ORDER_MONITOR], &failure, sizeof(failure), NULL, 0);
	if (pid == 0)
		_exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	struct order order;
	struct fds fds;

	if (argc != 2)
		return EXIT_FAILURE;
	for (int i = 0; i < (same(argv[1], "hybrid") ? HIERARCHIES : 1); i++)
		cgroup_dirs[i] = BUILDER_CGROUP_FDS + i;
	if (cgroups_join_inits() < 0)
		return EXIT_FAILURE;

	while (message_receive(BUILDER_MONITOR_FD, &order, sizeof(order), &fds, NULL, 0) == 0) {
		if (fds.count > ORDER_MONITOR)
			take(&order, &fds);
		fds_close(&fds);
	}
	_exit(EXIT_SUCCESS);
}
