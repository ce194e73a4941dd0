#include "builder/clerk.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "builder/runtime.h"
#include "sandbox/process.h"

/* Its descriptors are laid out as a runner's, with init's socket for the runner's own. */
static struct fds own;

static int run(const struct plan *plan, const struct errand *errand, int printed)
{
	static const char *const modes[ERRANDS] = { "", "before", "after", "patch" };
	int pair[2], status;

	/* Nobody takes the seccomp listener from here, so a forbidden call fails with ENOSYS. */
	TRY_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	auto_close int ours = pair[0];
	pid_t pid = process_clone(0, own.fd[CONFINE_DOORS], NULL);
	if (pid == 0) {
		own.fd[CONFINE_STDOUT] = printed;
		own.fd[CONFINE_INIT] = pair[1];
		confine_or_exit(&plan->confinement, &own);
		close(CONFINE_INIT);
		runtime_exec_other(plan, (const char *[]){ (LIB_DIR "/snip-draft"),
							   modes[errand->type], errand->workspace,
							   DECIMAL(plan->setup.max_patch), NULL });
	}
	close(pair[1]);
	TRY(pid);
	message_receive(ours, &(struct confined){ 0 }, sizeof(struct confined), NULL, NULL,
			MSG_WAITALL);
	TRY_SYS(waitpid(pid, &status, 0));
	return status;
}

static _Noreturn void serve(const struct plan *plan)
{
	struct errand errand;

	while (message_receive(CONFINE_INIT, &errand, sizeof(errand), NULL, NULL, 0) == 0 &&
	       (unsigned)errand.type < ERRANDS) {
		auto_fds struct fds printed = { 0 };
		int status = 0;

		errand.workspace[sizeof(errand.workspace) - 1] = '\0';
		if (errand.type == ERRAND_KILL)
			kill(-1, SIGKILL);
		else if ((status = fds_add_new(&printed, memfd_create("patch", MFD_CLOEXEC))) >= 0)
			status = run(plan, &errand, printed.fd[0]);
		message_send(CONFINE_INIT, &status, sizeof(status), &printed, 0);
	}
	_exit(EXIT_SUCCESS);
}

int clerk_start(const struct site *site)
{
	auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	int pair[2];

	/* Anywhere else, its kill(-1) would reach far more than a run. */
	TRY(getpid() == 1 ? 0 : -EPERM);
	TRY_SYS(null);
	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	auto_close int theirs = pair[1];
	/* With no signal at its exit, it is not among the children that init waits for. */
	pid_t pid =
		or_errno(syscall(SYS_clone3, &(struct clone_args){ 0 }, sizeof(struct clone_args)));
	if (pid != 0)
		return pid < 0 ? pid : pair[0];

	own = site->runner_fds;
	own.fd[CONFINE_STDIN] = own.fd[CONFINE_STDOUT] = own.fd[CONFINE_STDERR] = null;
	own.fd[CONFINE_INIT] = theirs;
	if (process_keep_only(own.fd, own.count) < 0)
		_exit(EXIT_FAILURE);
	for (size_t i = 0; i < own.count; i++)
		own.fd[i] = (int)i;
	serve(site->plan);
}
