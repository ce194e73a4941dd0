#include "sandbox/process.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/syscalls.h"

pid_t process_clone(uint64_t flags, int cgroup_fd, int *pidfd)
{
	struct clone_args args = {
		.flags = flags | (pidfd ? CLONE_PIDFD : 0) |
			 (cgroup_fd >= 0 ? CLONE_INTO_CGROUP : 0),
		.pidfd = (uintptr_t)pidfd,
		.exit_signal = flags & CLONE_PARENT ? 0 : SIGCHLD,
		.cgroup = cgroup_fd >= 0 ? (uint64_t)cgroup_fd : 0,
	};

	return or_errno(syscall(SYS_clone3, &args, sizeof(args)));
}

pid_t process_fork(int *pidfd)
{
	pid_t pid = or_errno(fork());

	if (pid <= 0)
		return pid;
	/* The pid cannot be reused until we reap it. */
	*pidfd = or_errno(pidfd_open(pid, 0));
	if (*pidfd < 0)
		kill(pid, SIGKILL);
	return *pidfd < 0 ? take_fd(pidfd) : pid;
}

void process_kill(int pidfd)
{
	if (pidfd >= 0)
		pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
}

int process_keep_only(const int *fds, size_t count)
{
	int copies[MESSAGE_MAX_FDS];

	if (count > COUNT(copies))
		return -EMFILE;
	for (size_t i = 0; i < count; i++)
		TRY_SYS(copies[i] = fcntl(fds[i], F_DUPFD, (int)count));
	for (size_t i = 0; i < count; i++)
		TRY_SYS(dup2(copies[i], (int)i));
	return or_errno(close_range((unsigned)count, ~0U, 0));
}

int process_close_others(const int *fds, size_t count)
{
	for (unsigned from = 3;;) {
		unsigned kept = ~0U;

		for (size_t i = 0; i < count; i++)
			if (fds[i] >= (int)from)
				kept = MIN(kept, (unsigned)fds[i]);
		if (kept > from)
			TRY_SYS(close_range(from, kept - 1, 0));
		if (kept == ~0U)
			return 0;
		from = kept + 1;
	}
}

/* A thread that moves itself takes no machine-wide lock, as moving a process would. */
int process_join_cgroups(const int *doors, size_t count)
{
	for (size_t i = 1; i < count; i++)
		TRY(write_all(doors[i], "0", 1));
	return 0;
}

void process_default_signals(void)
{
	/* Those that cannot be set, such as SIGKILL, cannot have been changed. */
	for (int number = 1; number < NSIG; number++)
		(void)signal(number, SIG_DFL);
}

int process_unblock_signals(void)
{
	sigset_t none;

	sigemptyset(&none);
	return or_errno(sigprocmask(SIG_SETMASK, &none, NULL));
}
