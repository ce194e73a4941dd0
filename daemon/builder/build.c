#include "builder/build.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/syscalls.h"
#include "builder/network.h"
#include "builder/runtime.h"
#include "sandbox/privilege.h"
#include "sandbox/process.h"
#include "sandbox/root.h"

/* The runner makes its own cgroup namespace, once it is in its cgroups. */
#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS)

struct site {
	const struct order *order;
	struct plan *plan; /* our own copy */
	const int *fds;    /* the order's */
	int monitor_fd, template_fd;
	struct root root;
	struct fds runner_fds;
	int runner_socket, go[2], pidfd;
	pid_t init_pid;
};

struct step {
	const char *name;
	int (*apply)(struct site *site);
};

static void take_steps(struct site *site, const struct step *steps) __attribute__((noreturn));

static void take_steps(struct site *site, const struct step *steps)
{
	for (const struct step *step = steps; step->name; step++) {
		struct note failure = { .type = NOTE_FAILED, .value = -step->apply(site) };

		if (failure.value <= 0)
			continue;
		FORMAT(failure.step, "%s%s%s", step->name, site->root.culprit ? " " : "",
		       site->root.culprit ?: "");
		message_send(site->monitor_fd, &failure, sizeof(failure), NULL, 0);
		_exit(EXIT_FAILURE);
	}
	_exit(EXIT_SUCCESS);
}

/* ---- Inside the namespaces ---- */

static int become_init_user(struct site *site)
{
	char go;

	close_fd(&site->go[1]);
	TRY(read_all(site->go[0], &go, 1));
	TRY_SYS(setsid());
	return privilege_become(INIT_ID);
}

static int enter_root(struct site *site)
{
	return root_enter(&site->root, site->plan, RUN_ID);
}

static int cap_counters(struct site *site)
{
	auto_close int dir = open("/proc/sys/user", O_PATH | O_DIRECTORY | O_CLOEXEC);
	char text[32];

	TRY_SYS(dir);
	TRY(write_text_at(dir, "max_user_namespaces", "0"));
	TRY(write_text_at(dir, "max_inotify_instances",
			  FORMAT(text, "%" PRIu64, site->plan->inotify_instances)));
	return write_text_at(dir, "max_inotify_watches",
			     FORMAT(text, "%" PRIu64, site->plan->inotify_watches));
}

static int set_up_network(struct site *site)
{
	TRY_SYS(sethostname("snip", strlen("snip")));
	TRY_SYS(setdomainname("", 0));
	TRY(network_raise_loopback());
	if (!site->plan->network)
		return 0;

	auto_close int listener = network_listen_for_proxy();
	TRY(listener);
	return message_send(site->monitor_fd, &(struct note){ .type = NOTE_LISTENING },
			    sizeof(struct note), &(struct fds){ 1, { listener } }, 0);
}

static int start_runner(struct site *site)
{
	struct fds *fds = &site->runner_fds;

	if (site->template_fd >= 0) {
		/* The template may use our pidfd only if we are dumpable. Init turns that off. */
		TRY_SYS(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0));
		fds_add(fds, pidfd_open(getpid(), 0));
		return message_send(site->template_fd, &site->plan->confinement,
				    sizeof(site->plan->confinement), fds, 0);
	}
	pid_t pid = process_clone(0, fds->fd[CONFINE_DOORS], NULL);
	if (pid != 0)
		return pid;
	confine_or_exit(&site->plan->confinement, fds);
	runtime_exec(site->plan);
}

static int exec_init(struct site *site)
{
	const struct flat_filter *filter = &site->plan->init_filter;
	struct sock_fprog program = { filter->length, (struct sock_filter *)filter->code };
	int setup[2], null = open("/dev/null", O_RDWR | O_CLOEXEC);

	TRY_SYS(null);
	TRY_SYS(pipe2(setup, O_CLOEXEC));
	TRY(write_all(setup[1], &site->plan->setup, sizeof(site->plan->setup)));
	int keep[] = { null,     null,           null, site->monitor_fd, site->runner_socket,
		       setup[0], BUILDER_INIT_FD };
	int init = COUNT(keep) - 1;
	TRY(process_keep_only(keep, COUNT(keep)));
	site->monitor_fd = INIT_MONITOR_FD;
	TRY_SYS(fcntl(init, F_SETFD, FD_CLOEXEC));
	TRY_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	TRY_SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0));
	return or_errno(execveat(init, "", (char *[]){ "snipd-init", NULL }, (char *[]){ NULL },
				 AT_EMPTY_PATH));
}

static const struct step steps_inside[] = {
	{ "become init user", become_init_user },
	{ "mount", enter_root },
	{ "cap per-user counters", cap_counters },
	{ "set up network", set_up_network },
	{ "start runner", start_runner }, /* which takes the steps in confine.c */
	{ "execute init", exec_init },
	{ 0 },
};

/* ---- On the host ---- */

static int prepare_runner(struct site *site)
{
	int pair[2];

	for (size_t i = 0; i < 3; i++)
		fds_add(&site->runner_fds, site->fds[ORDER_STDIO + i]);
	TRY_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	TRY_SYS(setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	site->runner_socket = pair[0];
	fds_add(&site->runner_fds, pair[1]);
	return confine_identify_namespaces(site->plan->confinement.host_namespaces);
}

static int make_cgroup(struct site *site)
{
	TRY(cgroup_create(site->order->run_id, &site->plan->cgroup));
	TRY(cgroup_watch_memory(site->order->run_id, site->fds[ORDER_MEMORY_EVENT]));
	return cgroup_open_doors(site->order->run_id, &site->runner_fds);
}

static int gather_mounts(struct site *site)
{
	return root_gather(&site->root, site->plan);
}

/* Whoever creates a user namespace owns it, and is charged for it. That must not be root. */
static int become_owner(struct site *site)
{
	TRY_SYS(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0));
	return privilege_become(site->order->owner_id);
}

static int clone_init(struct site *site)
{
	auto_close int cgroup = openat(cgroup_dirs[HIERARCHY_V2], CGROUP_OF_INITS,
				       O_PATH | O_DIRECTORY | O_CLOEXEC);

	TRY_SYS(cgroup);
	TRY_SYS(pipe2(site->go, O_CLOEXEC));
	TRY(site->init_pid = process_clone(NAMESPACES | CLONE_PARENT, cgroup, &site->pidfd));
	if (site->init_pid == 0)
		take_steps(site, steps_inside);
	return message_send(site->monitor_fd, &(struct note){ .type = NOTE_BORN },
			    sizeof(struct note), &(struct fds){ 1, { site->pidfd } }, 0);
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

static const struct step steps_outside[] = {
	{ "prepare runner", prepare_runner },
	{ "make cgroup", make_cgroup },
	{ "open", gather_mounts },
	{ "become owner", become_owner },
	{ "make namespaces", clone_init },
	{ "map ids", map_ids },
	{ 0 },
};

void build_sandbox(const struct order *order, struct plan *plan, const struct fds *fds)
{
	struct site site = {
		.order = order,
		.plan = plan,
		.fds = fds->fd,
		.monitor_fd = fds->fd[ORDER_MONITOR],
		.template_fd = fds->count > ORDER_TEMPLATE ? fds->fd[ORDER_TEMPLATE] : -1,
	};

	take_steps(&site, steps_outside);
}
