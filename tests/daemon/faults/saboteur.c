/*
 * saboteur POINT VICTIM PID...: traces a running daemon from outside, so that faults need no code
 * in it. Each process is named by descent: "0" is the first PID, and "0.2" its third child. Each
 * system call is a point, such as "0.2 mount 3", and is printed with the process's program. At
 * POINT the call fails with ENOMEM or, if VICTIM is not "", that process is killed. SIGTERM lets
 * go. An interpreter is traced only as a template, and only once it is ready. For x86-64, and
 * only under `isolate`.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/syscalls.h"
#include "base/util.h"

#define MAX_CALLS 1024
#define SYSCALL_STOP (SIGTRAP | 0x80)

static struct tracee {
	pid_t pid;
	int pidfd; /* once we have let go, another may reap it and the pid be used again */
	char name[32], program[32];
	unsigned children;
	uint16_t calls[MAX_CALLS];
	bool waiting; /* it stopped before its parent had named it */
	bool failing, filtered, executed;
	uint64_t call, first_argument;
} tracees[256];

static const char *point, *victim;

/* These cannot fail, only wait or read, or end a process if they do fail, which is tested apart. */
static const char spared[] =
	" close exit exit_group getpid gettid getppid getuid geteuid getsid umask uname sysinfo"
	" wait4 waitid poll epoll_wait epoll_pwait2 restart_syscall read recvmsg clock_gettime"
	" rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack set_robust_list futex getrandom"
	" recvfrom kill pidfd_send_signal shutdown unlinkat timerfd_settime"
	" brk mmap munmap mprotect madvise epoll_ctl timerfd_create ";

static struct tracee *find(pid_t pid)
{
	struct tracee *tracee = tracees;

	if (pid <= 1)
		errx(EXIT_FAILURE, "%d is no daemon's pid", pid);
	/* The last entry stays empty, and ends the list. */
	while (tracee->pid && tracee->pid != pid)
		if (++tracee == tracees + COUNT(tracees) - 1)
			errx(EXIT_FAILURE, "too many processes");
	if (!tracee->pid)
		*tracee = (struct tracee){ .pid = pid, .pidfd = pidfd_open(pid, 0) };
	return tracee;
}

static void read_program(struct tracee *tracee)
{
	char path[64], command[PATH_MAX];

	read_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/cmdline", tracee->pid), command,
		     sizeof(command));
	FORMAT(tracee->program, "%s", basename(command));
	tracee->executed = true;
	printf("runs %s %s\n", tracee->name, tracee->program);
}

static void hold_signals(bool held)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(held ? SIG_BLOCK : SIG_UNBLOCK, &all, NULL);
}

/* Were we to end halfway through a failure, the tracee would go on with a wrong register. */
static void set_failing(struct tracee *tracee, bool failing)
{
	hold_signals(failing);
	tracee->failing = failing;
}

/* The test may see the death, and end us, before we have told of it. */
static void kill_victim(void)
{
	hold_signals(true);
	for (const struct tracee *each = tracees; each->pid; each++)
		if (same(each->name, victim) &&
		    pidfd_send_signal(each->pidfd, SIGKILL, NULL, 0) == 0)
			puts("struck");
	hold_signals(false);
}

/* In its place goes a call that does nothing but fail, and that every filter allows. */
static void replace_call(struct tracee *tracee)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, tracee->pid, 0, &registers) < 0)
		return;
	set_failing(tracee, true);
	tracee->first_argument = registers.rdi;
	registers.orig_rax = SYS_close;
	registers.rdi = -1;
	if (ptrace(PTRACE_SETREGS, tracee->pid, 0, &registers) == 0)
		puts("struck");
}

static void finish_failure(struct tracee *tracee)
{
	struct user_regs_struct registers;

	if (ptrace(PTRACE_GETREGS, tracee->pid, 0, &registers) == 0) {
		registers.rax = -ENOMEM;
		registers.rdi = tracee->first_argument;
		ptrace(PTRACE_SETREGS, tracee->pid, 0, &registers);
	}
	set_failing(tracee, false);
}

static void on_entry(struct tracee *tracee, uint64_t first_argument)
{
	uint64_t call = tracee->call;
	char word[64], here[128];

	tracee->filtered |= call == SYS_seccomp;
	auto_free char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)call);
	if (call >= MAX_CALLS || !name || strstr(spared, FORMAT(word, " %s ", name)) ||
	    (call == SYS_prctl && first_argument == PR_CAPBSET_READ))
		return;
	/* A helper makes this one only as libc or a sanitizer starts, and the latter aborts. */
	if (call == SYS_prlimit64 && tracee->executed && starts_with(tracee->program, "snipd-"))
		return;
	FORMAT(here, "%s %s %u", tracee->name, name, ++tracee->calls[call]);
	printf("%s %s\n", here, tracee->program);
	if (same(here, point) && *victim)
		kill_victim();
	else if (same(here, point))
		replace_call(tracee);
}

/* False when the tracee is confined, and what it does next is the snippet's business. */
static bool on_call(struct tracee *tracee)
{
	struct __ptrace_syscall_info info = { 0 };

	/* The registers cannot tell an entry from the exit of a call that gave ENOSYS. */
	if (ptrace(PTRACE_GET_SYSCALL_INFO, tracee->pid, sizeof(info), &info) < 0)
		return true;
	if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
		tracee->call = info.entry.nr;
		on_entry(tracee, info.entry.args[0]);
	} else if (tracee->failing) {
		finish_failure(tracee);
	} else if (tracee->filtered && tracee->call == SYS_sendmsg) {
		return false;
	}
	return true;
}

static void on_end(struct tracee *tracee)
{
	if (tracee->failing)
		set_failing(tracee, false);
	close_fd(&tracee->pidfd);
	*tracee = (struct tracee){ .pid = -1, .pidfd = -1 };
}

static void on_fork(struct tracee *parent)
{
	unsigned long pid;

	if (ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid) < 0)
		return;
	struct tracee *child = find((pid_t)pid);
	FORMAT(child->name, "%s.%u", parent->name, parent->children++);
	FORMAT(child->program, "%s", parent->program);
	if (child->waiting)
		ptrace(PTRACE_SYSCALL, child->pid, 0, 0);
}

static void on_stop(struct tracee *tracee, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);
	bool ours = true;

	if (!*tracee->name) {
		tracee->waiting = true;
		return;
	}
	if (signal == SYSCALL_STOP) {
		ours = on_call(tracee);
	} else if (event == PTRACE_EVENT_EXEC) {
		read_program(tracee);
		ours = starts_with(tracee->program, "snipd");
	} else if (event && event != PTRACE_EVENT_STOP) {
		on_fork(tracee);
	}
	ptrace(ours ? PTRACE_SYSCALL : PTRACE_DETACH, tracee->pid, 0,
	       event || signal == SYSCALL_STOP ? 0 : signal);
}

static bool is_isolated(void)
{
	char pids[64] = "", mounts[64] = "", both[128];

	return readlink("/proc/self/ns/pid", pids, sizeof(pids) - 1) > 0 &&
	       readlink("/proc/self/ns/mnt", mounts, sizeof(mounts) - 1) > 0 &&
	       same(getenv("SNIP_TEST_ISOLATED") ?: "", FORMAT(both, "%s %s", pids, mounts));
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 4)
		errx(EXIT_FAILURE, "usage: saboteur POINT VICTIM PID...");
	if (!is_isolated())
		errx(EXIT_FAILURE, "this runs only in namespaces of its own: make test-faults");
	point = argv[1];
	victim = argv[2];
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 3; i < argc; i++) {
		struct tracee *tracee = find((pid_t)strtol(argv[i], NULL, 10));

		FORMAT(tracee->name, "%d", i - 3);
		read_program(tracee);
		if (ptrace(PTRACE_SEIZE, tracee->pid, 0,
			   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
				   PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE) < 0 ||
		    ptrace(PTRACE_INTERRUPT, tracee->pid, 0, 0) < 0 ||
		    waitpid(tracee->pid, &status, __WALL) < 0)
			err(EXIT_FAILURE, "trace %d", tracee->pid);
		on_stop(tracee, status);
	}
	(void)fputs("attached\n", stderr);
	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
		if (WIFSTOPPED(status))
			on_stop(find(pid), status);
		else
			on_end(find(pid));
	}
	return EXIT_SUCCESS;
}
