/*
 * snipd-builder: makes the sandboxes of one flat plan, or becomes its template, as root. It is a
 * program of its own so that what it clones holds nothing of the monitor's memory: no policy, and
 * no caller's request. It hears only the monitor, and ends when that hangs up.
 */
#include <sys/mman.h>
#include <sys/stat.h>

#include "builder/build.h"
#include "builder/warm.h"
#include "sandbox/process.h"

static struct plan *map_plan(void)
{
	auto_close int fd = BUILDER_PLAN_FD;
	struct stat st;

	if (fstat(fd, &st) < 0)
		return MAP_FAILED;
	return mmap(NULL, (size_t)st.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
}

/* The arguments are "hybrid" or "v2", and a template's id. */
int main(int argc, char **argv)
{
	struct plan *plan = map_plan();
	struct order order;
	struct fds fds;

	if (plan == MAP_FAILED || argc != 2 + plan->template)
		return EXIT_FAILURE;
	for (int i = 0; i < (same(argv[1], "hybrid") ? HIERARCHIES : 1); i++)
		cgroup_dirs[i] = BUILDER_CGROUP_FDS + i;
	if (cgroups_join_inits() < 0)
		return EXIT_FAILURE;
	process_default_signals();
	if (plan->template)
		warm_start(plan, (id_t)strtoul(argv[2], NULL, 10), BUILDER_MONITOR_FD);
	if (build_prepare(plan) < 0)
		return EXIT_FAILURE;

	while (message_receive(BUILDER_MONITOR_FD, &order, sizeof(order), &fds, NULL, 0) == 0) {
		if (fds.count > ORDER_MONITOR)
			build_sandbox(&order, plan, &fds);
		fds_close(&fds);
	}
	_exit(EXIT_SUCCESS);
}
