#include "builder/build.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "builder/inside.h"
#include "builder/stage.h"
#include "sandbox/process.h"
#include "sandbox/root.h"

static int inits_fd = -1;

int build_prepare(struct plan *plan)
{
	TRY_SYS(setgroups(0, NULL));
	TRY_SYS(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0));
	TRY_SYS(inits_fd = openat(cgroup_dirs[HIERARCHY_V2], CGROUP_OF_INITS,
				  O_PATH | O_DIRECTORY | O_CLOEXEC));
	TRY(stage_open());
	return confine_identify_namespaces(plan->confinement.host_namespaces);
}

static int prepare_runner(struct site *site)
{
	int pair[2];

	/* Short of descriptors, the kernel drops them. */
	TRY(site->fds->count < ORDER_TEMPLATE ? -EMFILE : 0);
	for (size_t i = 0; i < 3; i++)
		fds_add(&site->runner_fds, site->fds->fd[ORDER_STDIO + i]);
	TRY_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	site->runner_socket = pair[0];
	fds_add(&site->runner_fds, pair[1]);
	return or_errno(setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
}

static int gather_mounts(struct site *site)
{
	stage_check_mounts();
	bool trusted = site->order->to_park && !site->order->own_root && stage_is_recent();

	TRY(parts_find(&site->parts, site->plan, trusted ? root_may_be_per_sandbox : NULL));
	site->staged = trusted || (!site->order->own_root && stage_provide(&site->parts));
	TRY(parts_detach(&site->parts, site->staged ? root_is_per_sandbox : NULL));
	parts_close_sources(&site->parts);
	return 0;
}

static int make_cgroup(struct site *site)
{
	struct pollfd monitor = { site->monitor_fd, 0, 0 };
	id_t id = site->order->run_id;

	/* After a long wait for a file system, the ids may be another sandbox's. */
	if (poll(&monitor, 1, 0) != 0)
		return -ECANCELED;
	int r = cgroup_create(id, &site->plan->cgroup);
	site->has_cgroup = r != -EEXIST;
	TRY(r);
	TRY(cgroup_watch_memory(id, site->fds->fd[ORDER_MEMORY_EVENT]));
	return cgroup_open_doors(id, &site->runner_fds);
}

/*
 * Whoever creates a user namespace owns it, and is charged for it. That must not be root. The real
 * and saved uids stay ours, so the owner's processes can neither signal nor trace this one; nor its
 * clone, as long as that is not dumpable.
 */
static int become_owner(struct site *site)
{
	TRY_SYS(seteuid(site->order->owner_id));
	return or_errno(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
}

/* Undoes that, and leaves the stage. */
static void step_back(void)
{
	if (seteuid(0) < 0)
		_exit(EXIT_FAILURE);
	stage_leave();
}

static int clone_init(struct site *site)
{
	auto_close int pidfd = -1;

	TRY_SYS(pipe2(site->go, O_CLOEXEC));
	TRY(site->staged ? stage_enter() : 0);
	TRY(site->init_pid = process_clone(CLONE_NEWUSER | CLONE_NEWPID | CLONE_PARENT,
					   site->inits_fd, &pidfd));
	if (site->init_pid == 0)
		inside_become_init(site);
	step_back();
	return message_send(site->monitor_fd, &(struct note){ .type = NOTE_BORN },
			    sizeof(struct note), &(struct fds){ 1, { pidfd } }, 0);
}

static int map_ids(struct site *site)
{
	char map[64], path[64];

	FORMAT(map, "%d %u 1\n%d %u 1\n", INIT_ID, site->order->init_id, RUN_ID,
	       site->order->run_id);
	TRY(write_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/uid_map", site->init_pid), map));
	TRY(write_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/gid_map", site->init_pid), map));
	return write_all(site->go[1], "", 1);
}

static const struct step steps[] = {
	{ "prepare runner", prepare_runner },
	{ "open", gather_mounts },
	{ "make cgroup", make_cgroup },
	{ "become owner", become_owner },
	{ "make namespaces", clone_init },
	{ "map ids", map_ids },
	{ 0 },
};

static void give_up(const struct site *site, const struct note *failure)
{
	step_back();
	/* A monitor that no longer listens may have looked for the cgroup before it was there. */
	if (message_send(site->monitor_fd, failure, sizeof(*failure), NULL, 0) < 0 &&
	    site->has_cgroup)
		cgroup_remove(site->order->run_id);
}

void build_sandbox(const struct order *order, const struct plan *plan, const struct fds *fds)
{
	struct note failure;
	struct site site = {
		.order = order,
		.plan = plan,
		.fds = fds,
		.monitor_fd = fds->fd[ORDER_MONITOR],
		.template_fd = fds->count > ORDER_TEMPLATE ? fds->fd[ORDER_TEMPLATE] : -1,
		.inits_fd = inits_fd,
		.runner_socket = -1,
		.go = { -1, -1 },
	};

	if (!site_take_steps(&site, steps, &failure))
		give_up(&site, &failure);
	parts_free(&site.parts);
	for (size_t i = CONFINE_INIT; i < site.runner_fds.count; i++)
		close(site.runner_fds.fd[i]);
	close_fd(&site.runner_socket);
	close_fd(&site.go[0]);
	close_fd(&site.go[1]);
}
