#include "sandbox/confine.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "sandbox/privilege.h"
#include "sandbox/process.h"
#include "wire/init.h"

struct runner {
	const struct confinement *confinement;
	const struct fds *fds;
	int init_fd, listener;
};

int confine_identify_namespaces(ino_t inodes[CONFINED_NAMESPACES])
{
	static const char *const names[] = { "user", "mnt", "net", "pid", "ipc", "uts", "cgroup" };
	auto_close int dir = open("/proc/self/ns", O_PATH | O_DIRECTORY | O_CLOEXEC);

	TRY_SYS(dir);
	for (size_t i = 0; i < COUNT(names); i++) {
		char link[64] = ""; /* such as "net:[4026531840]" */

		TRY_SYS(readlinkat(dir, names[i], link, sizeof(link) - 1));
		inodes[i] = strtoull(link + strlen(names[i]) + 2, NULL, 10);
	}
	return 0;
}

static int join_cgroups(struct runner *runner)
{
	TRY(process_join_cgroups(runner->fds->fd + CONFINE_DOORS,
				 runner->fds->count - CONFINE_DOORS));
	return or_errno(unshare(CLONE_NEWCGROUP));
}

static int leave_session(struct runner *runner UNUSED)
{
	TRY_SYS(setsid());
	umask(022);
	return process_unblock_signals();
}

static int close_descriptors(struct runner *runner)
{
	TRY(process_keep_only(runner->fds->fd, CONFINE_DOORS));
	runner->init_fd = CONFINE_INIT;
	return 0;
}

int confine_set_stack(const struct confinement *confinement)
{
	struct rlimit limit;

	TRY_SYS(getrlimit(RLIMIT_STACK, &limit));
	limit.rlim_cur = MIN(limit.rlim_max, confinement->stack_bytes ?: limit.rlim_cur);
	return or_errno(setrlimit(RLIMIT_STACK, &limit));
}

static int set_limits(struct runner *runner)
{
	const struct confinement *c = runner->confinement;
	const struct {
		int resource;
		rlim_t most;
	} limits[] = {
		{ RLIMIT_NOFILE, c->open_files },
		{ RLIMIT_SIGPENDING, c->pending_signals },
		{ RLIMIT_MEMLOCK, c->locked_bytes },
		{ RLIMIT_MSGQUEUE, c->queue_bytes },
		{ RLIMIT_CORE, 0 },
		{ RLIMIT_NICE, 0 },
		{ RLIMIT_RTPRIO, 0 },
	};

	for (size_t i = 0; i < COUNT(limits); i++) {
		struct rlimit limit;

		TRY_SYS(getrlimit(limits[i].resource, &limit));
		limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, limits[i].most);
		TRY_SYS(setrlimit(limits[i].resource, &limit));
	}
	return confine_set_stack(c);
}

static int empty_bounding_set(struct runner *runner UNUSED)
{
	return privilege_empty_bounding_set();
}

static int become_run_user(struct runner *runner UNUSED)
{
	TRY(privilege_become(RUN_ID));
	return privilege_drop_capabilities();
}

static int settle_in(struct runner *runner UNUSED)
{
	/* The change of uid took /proc/self away, and with it /dev/stdout. */
	TRY_SYS(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0));
	/* If the host runs out of memory, runs go first. */
	TRY(write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", "1000"));
	return or_errno(chdir(FILES_DIR));
}

static int read_back(struct runner *runner)
{
	ino_t namespaces[CONFINED_NAMESPACES];
	struct statvfs root;

	TRY(privilege_check(RUN_ID));
	TRY(confine_identify_namespaces(namespaces));
	for (size_t i = 0; i < CONFINED_NAMESPACES; i++)
		if (namespaces[i] == runner->confinement->host_namespaces[i])
			return -EXDEV;
	TRY_SYS(statvfs("/", &root));
	return root.f_flag & ST_RDONLY && getpid() != 1 && getsid(0) == getpid() ? 0 : -EPERM;
}

static int load_filter(struct runner *runner)
{
	const struct confinement *c = runner->confinement;
	struct sock_fprog program = { c->filter.length, (struct sock_filter *)c->filter.code };

	return runner->listener = or_errno(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
						   SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
}

/* Init learns the runner's pid from this message, and answers forbidden calls from then on. */
static int hand_over_listener(struct runner *runner)
{
	auto_fds struct fds listener = { 1, { runner->listener } };

	return message_send(runner->init_fd, &(struct confined){ 0 }, sizeof(struct confined),
			    &listener, 0);
}

static const struct {
	const char *name;
	int (*apply)(struct runner *runner);
} steps[] = {
	{ "join cgroups", join_cgroups },
	{ "leave session", leave_session },
	{ "close descriptors", close_descriptors },
	{ "set limits", set_limits },
	{ "empty bounding set", empty_bounding_set }, /* needs CAP_SETPCAP */
	{ "become run user", become_run_user },
	{ "settle in", settle_in },
	{ "read back", read_back },
	{ "load seccomp filter", load_filter }, /* forbids much of the above */
	{ "hand over listener", hand_over_listener },
};

void confine_abort(int init_fd, const char *step, int error)
{
	struct confined failure = { .error = -error };

	FORMAT(failure.step, "%s", step);
	message_send(init_fd, &failure, sizeof(failure), NULL, 0);
	_exit(EXIT_FAILURE);
}

void confine_or_exit(const struct confinement *confinement, const struct fds *fds)
{
	struct runner runner = { confinement, fds, fds->fd[CONFINE_INIT], -1 };

	for (size_t i = 0; i < COUNT(steps); i++) {
		int r = steps[i].apply(&runner);

		if (r < 0)
			confine_abort(runner.init_fd, steps[i].name, r);
	}
}
