#include "builder/inside.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>

#include "base/syscalls.h"
#include "builder/clerk.h"
#include "builder/network.h"
#include "builder/runtime.h"
#include "builder/stage.h"
#include "init/init.h"
#include "sandbox/privilege.h"
#include "sandbox/process.h"
#include "sandbox/root.h"

#define INIT_NAME "snipd-init"

static int leave_builder(struct site *site)
{
	char *name = program_invocation_name;

	close(BUILDER_MONITOR_FD);
	stage_close();
	close_fd(&site->inits_fd);
	close_fd(&site->go[1]);
	for (size_t i = 0; i < HIERARCHIES; i++)
		close_fd(&cgroup_dirs[i]);
	/* For ps. The builder's name is the longer. */
	strncpy(name, INIT_NAME, strlen(name));
	return or_errno(prctl(PR_SET_NAME, INIT_NAME, 0, 0, 0));
}

/* Here, so that the builder need not wait. The runner makes its cgroup namespace by itself. */
static int make_namespaces(struct site *site UNUSED)
{
	return or_errno(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS));
}

static int become_init_user(struct site *site)
{
	char go;

	TRY(read_all(site->go[0], &go, 1));
	TRY_SYS(setsid());
	return privilege_become(INIT_ID);
}

static int enter_root(struct site *site)
{
	return (site->staged ? root_complete : root_enter)(&site->parts, site->plan, RUN_ID);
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

static int start_clerk(struct site *site)
{
	return site->plan->setup.draft ? (site->clerk_socket = clerk_start(site)) : 0;
}

static int start_runner(struct site *site)
{
	struct fds *fds = &site->runner_fds;

	if (site->template_fd >= 0) {
		/* The template may use our pidfd only if we are dumpable. Init turns that off. */
		TRY_SYS(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0));
		fds_add(fds, pidfd_open(getpid(), 0));
		return message_send(site->template_fd, &site->plan->confinement,
				    confinement_size(&site->plan->confinement), fds, 0);
	}
	pid_t pid = process_clone(0, fds->fd[CONFINE_DOORS], NULL);
	if (pid != 0)
		return pid;
	confine_or_exit(&site->plan->confinement, fds);
	runtime_exec(site->plan);
}

static int confine_init(struct site *site)
{
	const struct flat_filter *filter = &site->plan->init_filter;
	struct sock_fprog program = { filter->length, (struct sock_filter *)filter->code };
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int keep[] = {
		null, null, null, site->monitor_fd, site->runner_socket, site->clerk_socket
	};

	TRY_SYS(null);
	TRY(process_keep_only(keep, COUNT(keep) - !site->plan->setup.draft));
	site->monitor_fd = INIT_MONITOR_FD;
	TRY_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	return or_errno(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0));
}

static const struct step steps[] = {
	{ "leave builder", leave_builder },
	{ "make namespaces", make_namespaces },
	{ "become init user", become_init_user },
	{ "mount", enter_root },
	{ "cap per-user counters", cap_counters },
	{ "set up network", set_up_network },
	{ "start clerk", start_clerk },
	{ "start runner", start_runner }, /* which takes the steps in confine.c */
	{ "confine init", confine_init },
	{ 0 },
};

void inside_become_init(struct site *site)
{
	struct note failure;

	if (site_take_steps(site, steps, &failure))
		init_serve(&site->plan->setup);
	message_send(site->monitor_fd, &failure, sizeof(failure), NULL, 0);
	_exit(EXIT_FAILURE);
}
