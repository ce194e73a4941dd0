#include "sandbox/build.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/syscalls.h"
#include "sandbox/cgroup.h"
#include "sandbox/confine.h"
#include "sandbox/network.h"
#include "sandbox/privilege.h"
#include "sandbox/process.h"
#include "sandbox/root.h"
#include "sandbox/runtime.h"
#include "wire/init.h"

/* The runner makes its own cgroup namespace, once it is in its cgroups. */
#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS)

struct site {
	struct blueprint blueprint;
	const struct value *values;
	struct root_plan root;
	struct confinement confinement;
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
		message_send(site->blueprint.monitor_fd, &failure, sizeof(failure), NULL, 0);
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
	return root_enter(&site->root, site->blueprint.profile, RUN_ID);
}

static int cap_counters(struct site *site)
{
	auto_close int dir = open("/proc/sys/user", O_PATH | O_DIRECTORY | O_CLOEXEC);
	char text[32];

	TRY_SYS(dir);
	TRY(write_text_at(dir, "max_user_namespaces", "0"));
	TRY(write_text_at(dir, "max_inotify_instances",
			  FORMAT(text, "%" PRIu64, site->values[KEY_INOTIFY_INSTANCES].number)));
	return write_text_at(dir, "max_inotify_watches",
			     FORMAT(text, "%" PRIu64, site->values[KEY_INOTIFY_WATCHES].number));
}

static int set_up_network(struct site *site)
{
	TRY_SYS(sethostname("snip", strlen("snip")));
	TRY_SYS(setdomainname("", 0));
	TRY(network_raise_loopback());
	if (!site->values[KEY_ALLOW_HOSTS].rule)
		return 0;

	auto_close int listener = network_listen_for_proxy();
	TRY(listener);
	return message_send(site->blueprint.monitor_fd, &(struct note){ .type = NOTE_LISTENING },
			    sizeof(struct note), &(struct fds){ 1, { listener } }, 0);
}

static int start_runner(struct site *site)
{
	struct fds *fds = &site->runner_fds;

	if (site->blueprint.template_fd >= 0) {
		/* The template may use our pidfd only if we are dumpable. Init turns that off. */
		TRY_SYS(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0));
		fds_add(fds, pidfd_open(getpid(), 0));
		return message_send(site->blueprint.template_fd, &site->confinement,
				    sizeof(site->confinement), fds, 0);
	}
	pid_t pid = process_clone(0, fds->fd[CONFINE_DOORS], NULL);
	if (pid != 0)
		return pid;
	confine_or_exit(&site->confinement, fds);
	runtime_exec(site->blueprint.profile, site->blueprint.session ? KEY_SESSION : KEY_COMMAND,
		     NULL);
}

static int write_setup(const struct site *site, int fd)
{
	const struct value *values = site->values;
	struct init_setup setup = {
		.wall = site->blueprint.profile->wall,
		.session = site->blueprint.session,
		.max_files = values[KEY_MAX_FILES].number,
		.max_files_size = values[KEY_MAX_FILES_SIZE].number,
		.max_report =
			values[KEY_MAX_OUTPUT].number + values[KEY_MAX_VALUE].number + 64 * KIB,
	};
	char *next = setup.protect;

	memcpy(setup.named_calls, site->blueprint.policy->named_calls, sizeof(setup.named_calls));
	FOR_EACH_ITEM(path, &values[KEY_WORKSPACE_PROTECT]) {
		if (strlen(path->text) + 2 > sizeof(setup.protect) - (size_t)(next - setup.protect))
			return -E2BIG;
		next = stpcpy(next, path->text) + 1;
	}
	return write_all(fd, &setup, sizeof(setup));
}

static int exec_init(struct site *site)
{
	struct blueprint *b = &site->blueprint;
	int setup[2], null = open("/dev/null", O_RDWR | O_CLOEXEC);

	TRY_SYS(null);
	TRY_SYS(pipe2(setup, O_CLOEXEC));
	TRY(write_setup(site, setup[1]));
	int keep[] = {
		null, null, null, b->monitor_fd, site->runner_socket, setup[0], b->init_program_fd
	};
	int program = COUNT(keep) - 1;
	TRY(process_keep_only(keep, COUNT(keep)));
	b->monitor_fd = INIT_MONITOR_FD;
	TRY_SYS(fcntl(program, F_SETFD, FD_CLOEXEC));
	TRY_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	TRY_SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &b->policy->init_filter->program, 0, 0));
	return or_errno(execveat(program, "", (char *[]){ "snipd-init", NULL }, (char *[]){ NULL },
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

static int leave_monitor(struct site *site)
{
	const struct blueprint *b = &site->blueprint;
	int keep[8 + HIERARCHIES] = { b->monitor_fd,      b->stdio[0],
				      b->stdio[1],        b->stdio[2],
				      b->memory_event_fd, b->init_program_fd,
				      b->template_fd,     -1 };

	memcpy(keep + 8, cgroup_dirs, sizeof(cgroup_dirs));
	return process_close_others(keep, COUNT(keep));
}

static int prepare_runner(struct site *site)
{
	const struct sock_fprog *filter = &site->blueprint.profile->filter->program;
	struct confinement *c = &site->confinement;
	int pair[2];

	for (size_t i = 0; i < 3; i++)
		fds_add(&site->runner_fds, site->blueprint.stdio[i]);
	TRY_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	TRY_SYS(setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)));
	site->runner_socket = pair[0];
	fds_add(&site->runner_fds, pair[1]);

	c->open_files = site->values[KEY_OPEN_FILES].number;
	c->pending_signals = site->values[KEY_PENDING_SIGNALS].number;
	c->locked_bytes = site->values[KEY_LOCKED_MEMORY].number;
	c->queue_bytes = site->values[KEY_MESSAGE_QUEUES].number;
	c->filter_length = filter->len;
	memcpy(c->filter, filter->filter, filter->len * sizeof(*c->filter));
	return confine_identify_namespaces(c->host_namespaces);
}

static int make_cgroup(struct site *site)
{
	const struct value *values = site->values;
	struct cgroup_limits limits = { values[KEY_MEMORY].number, values[KEY_CPUS].number,
					values[KEY_TASKS].number, 0 };

	TRY(cgroup_create(site->blueprint.cgroup, &limits));
	TRY(cgroup_watch_memory(site->blueprint.cgroup, site->blueprint.memory_event_fd));
	return cgroup_open_doors(site->blueprint.cgroup, &site->runner_fds);
}

static int gather_mounts(struct site *site)
{
	return root_gather(&site->root, site->blueprint.profile, site->blueprint.lib_dir);
}

/* Whoever creates a user namespace owns it, and is charged for it. That must not be root. */
static int become_owner(struct site *site)
{
	TRY_SYS(prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0));
	return privilege_become(site->blueprint.owner_id);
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
	return message_send(site->blueprint.monitor_fd, &(struct note){ .type = NOTE_BORN },
			    sizeof(struct note), &(struct fds){ 1, { site->pidfd } }, 0);
}

static int map_ids(struct site *site)
{
	char map[64], path[64];

	FORMAT(map, "%d %u 1\n%d %u 1\n", INIT_ID, site->blueprint.init_id, RUN_ID,
	       site->blueprint.run_id);
	TRY(write_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/uid_map", site->init_pid), map));
	TRY(write_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/gid_map", site->init_pid), map));
	return write_all(site->go[1], "", 1);
}

static const struct step steps_outside[] = {
	{ "close descriptors", leave_monitor },
	{ "prepare runner", prepare_runner },
	{ "make cgroup", make_cgroup },
	{ "open", gather_mounts },
	{ "become owner", become_owner },
	{ "make namespaces", clone_init },
	{ "map ids", map_ids },
	{ 0 },
};

void sandbox_build(const struct blueprint *blueprint)
{
	static struct site site;

	site.blueprint = *blueprint;
	site.values = blueprint->profile->values;
	take_steps(&site, steps_outside);
}
