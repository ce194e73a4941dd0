/*
 * saboteur POINT VICTIM PID...: traces a running daemon from outside, so that faults need no code
 * in it. Each process is named by descent: "0" is the first PID, and "0.2" its third child. Each
 * system call is a point, such as "0.2 mount 3", and is printed with the process's program. At
 * POINT the call fails with ENOMEM or, if VICTIM is not "", that process is killed. SIGTERM lets
 * go. An interpreter is traced only as a template, and only once it is ready. For x86-64.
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

#include "base/util.h"

#define MAX_CALLS 1024
#define SYSCALL_STOP (SIGTRAP | 0x80)

static struct tracee {
	pid_t pid;
	char name[32], program[32];
	unsigned children;
	uint16_t calls[MAX_CALLS];
	bool waiting; /* it stopped before its parent had named it */
	bool failing, filtered;
	uint64_t first_argument;
} tracees[256];

static const char *point, *victim;

/* These cannot fail, only wait or read, or end a process if they do fail, which is tested apart. */
static const char spared[] =
	" close exit exit_group getpid gettid getppid getuid geteuid getsid umask uname sysinfo"
	" wait4 waitid poll epoll_wait epoll_pwait2 restart_syscall read recvmsg clock_gettime"
	" rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack set_robust_list futex getrandom"
	" kill pidfd_send_signal shutdown unlinkat timerfd_settime"
	" brk mmap munmap mprotect madvise epoll_ctl timerfd_create ";

static struct tracee *find(pid_t pid)
{
	struct tracee *tracee = tracees;

	while (tracee->pid && tracee->pid != pid)
		if (++tracee == tracees + COUNT(tracees))
			errx(EXIT_FAILURE, "too many processes");
	tracee->pid = pid;
	return tracee;
}

static void read_program(struct tracee *tracee)
{
	char path[64], command[PATH_MAX];

	read_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/cmdline", tracee->pid), command,
		     sizeof(command));
	FORMAT(tracee->program, "%s", basename(command));
}

static void strike(struct tracee *tracee, struct user_regs_struct *registers)
{
	for (const struct tracee *each = tracees; *victim && each->pid; each++)
		if (same(each->name, victim) && kill(each->pid, SIGKILL) == 0)
			puts("struck");
	if (*victim)
		return;
	/* In its place goes a call that does nothing, and that every filter allows. */
	tracee->failing = true;
	tracee->first_argument = registers->rdi;
	registers->orig_rax = SYS_close;
	registers->rdi = -1;
	ptrace(PTRACE_SETREGS, tracee->pid, 0, registers);
	puts("struck");
}

/* False when the tracee is confined, and what it does next is the snippet's business. */
static bool on_call(struct tracee *tracee)
{
	struct user_regs_struct registers;
	char word[64], here[128];

	if (ptrace(PTRACE_GETREGS, tracee->pid, 0, &registers) < 0)
		return true;
	if (tracee->failing) {
		registers.rax = -ENOMEM;
		registers.rdi = tracee->first_argument;
		ptrace(PTRACE_SETREGS, tracee->pid, 0, &registers);
		tracee->failing = false;
		return true;
	}
	uint64_t call = registers.orig_rax;
	if (call >= MAX_CALLS)
		return true;
	if (registers.rax != (uint64_t)-ENOSYS)
		return !(tracee->filtered && call == SYS_sendmsg);
	tracee->filtered |= call == SYS_seccomp;

	auto_free char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)call);
	if (!name || strstr(spared, FORMAT(word, " %s ", name)) ||
	    (call == SYS_prctl && registers.rdi == PR_CAPBSET_READ))
		return true;
	/* A helper makes this one only as libc or a sanitizer starts, and the latter aborts. */
	if (call == SYS_prlimit64 && starts_with(tracee->program, "snipd-"))
		return true;
	FORMAT(here, "%s %s %u", tracee->name, name, ++tracee->calls[call]);
	printf("%s %s\n", here, tracee->program);
	if (same(here, point))
		strike(tracee, &registers);
	return true;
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

int main(int argc, char **argv)
{
	int status;

	if (argc < 4)
		errx(EXIT_FAILURE, "usage: saboteur POINT VICTIM PID...");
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
			*find(pid) = (struct tracee){ .pid = -1 };
	}
	return EXIT_SUCCESS;
}
