/*
 * snip-template.so: what makes a warm interpreter a template. It runs under the template's uid,
 * with no capabilities on the host, but that uid owns the user namespace of each sandbox it is
 * sent, which lets its children enter. It never sees a snippet.
 */
#include <dlfcn.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "runners/template/belongings.h"
#include "runners/template/changes.h"
#include "runners/template/heap.h"
#include "runners/template/reads.h"
#include "runners/template/sources.h"
#include "sandbox/confine.h"
#include "wire/plan.h"

#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS)

static struct confinement confinement;
static struct fds fds;
static bool stale, serve_in_fork;
static int (*is_private_fd)(int fd);

static pid_t (*libc_fork)(void);

static __attribute__((constructor)) void find_fork(void)
{
	libc_fork = (pid_t(*)(void))dlsym(RTLD_NEXT, "fork");
}

/* A child that shares the stack cannot return from libc's syscall() and leave it intact. */
static inline __attribute__((always_inline)) long clone3_in_place(struct clone_args *args)
{
#if defined(__x86_64__)
	long result = SYS_clone3;

	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(args), "S"(sizeof(*args))
			 : "rcx", "r11", "memory");
	return result;
#elif defined(__aarch64__)
	register long result __asm__("x0") = (long)args;
	register long size __asm__("x1") = sizeof(*args);
	register long number __asm__("x8") = SYS_clone3;

	__asm__ volatile("svc 0" : "+r"(result) : "r"(size), "r"(number) : "memory");
	return result;
#else
	return args ? -ENOSYS : -EINVAL;
#endif
}

/*
 * It takes three generations to get a child of the sandbox's init: one joins the namespaces, its
 * child is born in the pid namespace, and that one's child is left to init. The first two borrow
 * the template's memory, so that it is copied only once. Returns only in the third.
 */
static __attribute__((noinline)) void descend(void)
{
	struct clone_args args = { .flags = CLONE_VM | CLONE_VFORK | CLONE_INTO_CGROUP,
				   .exit_signal = SIGCHLD,
				   .cgroup = (uint64_t)fds.fd[CONFINE_DOORS] };

	if (setns(fds.fd[fds.count - 1], NAMESPACES) < 0)
		confine_abort(fds.fd[CONFINE_INIT], "enter namespaces", -errno);
	long pid = clone3_in_place(&args);
	if (pid == 0 && (pid = or_errno(libc_fork())) == 0)
		return;
	if (pid < 0)
		confine_abort(fds.fd[CONFINE_INIT], "fork from template", (int)pid);
	/* Only the first generation may wait, for the second, which has exited by now. */
	if (getppid() != 0)
		wait(NULL);
	_exit(EXIT_SUCCESS);
}

static void become_runner(void)
{
	fds.count--;
	confine_or_exit(&confinement, &fds);
	if (belongings_renew() < 0)
		_exit(EXIT_FAILURE);
}

static void say(const char *letter)
{
	if (message_send(TEMPLATE_FD, letter, 1, NULL, 0) < 0)
		_exit(EXIT_FAILURE);
}

/* Meanwhile it says, once, that the template is stale. The monitor then starts another. */
static bool receive_order(void)
{
	struct pollfd ready[] = { { TEMPLATE_FD, POLLIN, 0 }, { changes_fd(), POLLIN, 0 } };

	while (!stale && !ready[0].revents) {
		if (TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), -1)) < 0)
			return false;
		stale = ready[1].revents && changes_found();
		if (stale)
			say("S");
	}
	size_t size = (size_t)TEMP_FAILURE_RETRY(recv(TEMPLATE_FD, NULL, 0, MSG_PEEK | MSG_TRUNC));
	return size <= sizeof(confinement) &&
	       message_receive(TEMPLATE_FD, &confinement, size, &fds, NULL, 0) == 0 &&
	       size == confinement_size(&confinement) && fds.count >= CONFINE_DOORS + 2;
}

void snip_template_serve(void)
{
	if (!belongings_check(is_private_fd))
		_exit(EXIT_FAILURE);
	stale = sources_finish();
	reads_finish();
	heap_settle();
	say("R");
	if (stale)
		say("S");
	while (receive_order()) {
		/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
		 */
		pid_t pid = vfork();

		if (pid == 0) {
			descend();
			become_runner();
			return;
		}
		/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
		if (pid > 0)
			waitpid(pid, NULL, 0);
		fds_close(&fds);
	}
	_exit(EXIT_SUCCESS);
}

void snip_template_serve_in_fork(int (*is_private)(int fd))
{
	serve_in_fork = true;
	is_private_fd = is_private;
}

pid_t fork(void)
{
	/* Another library's constructor may come before ours. */
	if (!libc_fork)
		find_fork();
	if (!serve_in_fork)
		return libc_fork();
	serve_in_fork = false;
	snip_template_serve();
	return 0;
}
