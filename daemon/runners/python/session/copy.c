/*
 * Makes a sleeping copy of a Python session's interpreter, for snip_copies.py. Runs confined.
 *
 * os.fork() would run the snippet's at-fork handlers, and leave a child for its os.wait() to find.
 * This fork hands its memory to an orphan, which waits in C and so copies next to no pages. To go
 * back, that orphan forks a successor, in which copy_make() returns for the second time.
 */
#include "base/rows.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#define EXPORTED __attribute__((visibility("default")))
#define RESERVE_BYTES (4 * MIB)
#define PAUSE_US 200
/* Whoever started the daemon may have set a floor. */
#define SCORE_STEP 50
#define PATIENCE_US 2000000

EXPORTED int copy_make(const char *address, const int *fds, int count, int has_threads);
EXPORTED int copy_connection(void);
EXPORTED int copy_lost_threads(void);

static sigjmp_buf resumption;
static pid_t runner;
static int watched, connection = -1, lost_threads;
static char own_name[16];
static char *reserve;
static int *answer; /* shared with the fork */

/* A call may fill the memory with files. Its death then frees this, for the successor's use. */
static void hold_reserve(void)
{
	if (reserve)
		return;
	reserve = mmap(NULL, RESERVE_BYTES, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (reserve != MAP_FAILED)
		madvise(reserve, RESERVE_BYTES, MADV_DONTFORK);
}

static int reopen(int fd)
{
	char path[32];
	int flags = fcntl(fd, F_GETFL) & ~(O_NOFOLLOW | O_TMPFILE);
	int twin = open(FORMAT(path, "/proc/self/fd/%d", fd), flags);

	if (twin >= 0)
		lseek(twin, lseek(fd, 0, SEEK_CUR), SEEK_SET);
	return twin;
}

static int hung_up_socket(void)
{
	int pair[2];

	TRY_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	close(pair[1]);
	return pair[0];
}

/* Shared, an offset would move, and a close would free no lock or port and end no pipe. */
static int stop_sharing(const int *fds, int count)
{
	for (int i = 0; i < count; i++) {
		struct stat st;

		if (fstat(fds[i], &st) < 0)
			continue;
		bool is_file = S_ISREG(st.st_mode) || S_ISDIR(st.st_mode);
		auto_close int own = is_file ? reopen(fds[i]) : hung_up_socket();
		if (own < 0 && is_file && errno != EMFILE)
			continue;
		TRY_SYS(own);
		TRY_SYS(dup3(own, fds[i], fcntl(fds[i], F_GETFD) ? O_CLOEXEC : 0));
	}
	return 0;
}

/* A runner that restores a checkpoint is replaced by one that announces itself with a signal. */
static void await_death(void)
{
	sigset_t news;
	siginfo_t info;

	sigemptyset(&news);
	sigaddset(&news, SIGRTMAX);
	for (;;) {
		if (watched >= 0)
			TEMP_FAILURE_RETRY(poll(&(struct pollfd){ watched, POLLIN, 0 }, 1, -1));
		close_fd(&watched);
		if (sigtimedwait(&news, &info, &(struct timespec){ 0 }) < 0)
			break;
		runner = info.si_pid;
		watched = (int)syscall(SYS_pidfd_open, runner, 0);
	}
	/* Init must learn of the death before it hears from the successor. */
	while (kill(runner, 0) == 0)
		usleep(PAUSE_US);
}

static int keep(void)
{
	pid_t successor;

	await_death();
	/* The call may have left as many tasks as there can be. */
	while ((successor = _Fork()) < 0) {
		kill(-runner, SIGKILL);
		usleep(PAUSE_US);
	}
	if (successor == 0)
		siglongjmp(resumption, 1);
	waitpid(successor, NULL, 0);
	return EXIT_FAILURE;
}

static int serve_checkpoint(void)
{
	for (;;) {
		connection = TEMP_FAILURE_RETRY(accept4(watched, NULL, NULL, SOCK_CLOEXEC));
		if (connection < 0)
			return EXIT_FAILURE;
		/* Twice, because a runner must be init's child. */
		pid_t child = _Fork();
		if (child == 0 && _Fork() == 0) {
			close(watched);
			siglongjmp(resumption, 1);
		}
		if (child == 0)
			_exit(EXIT_SUCCESS);
		close(connection);
		if (child > 0)
			waitpid(child, NULL, 0);
	}
}

static int sleep_as_copy(void *is_checkpoint)
{
	/* When memory runs out, whatever the call runs goes first. */
	for (unsigned score = 0; score < 1000; score += SCORE_STEP)
		if (write_text_at(AT_FDCWD, "/proc/self/oom_score_adj", DECIMAL(score)) == 0)
			break;
	return is_checkpoint ? serve_checkpoint() : keep();
}

static int listen_at(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strnlen(name, sizeof(address.sun_path) - 1);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	TRY_SYS(fd);
	memcpy(address.sun_path + 1, name, length);
	TRY_SYS(bind(fd, (void *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + length));
	TRY_SYS(listen(fd, 1));
	return take_fd(&fd);
}

static int count_threads(void)
{
	char path[32];
	struct stat st;

	return stat(FORMAT(path, "/proc/%d/task", runner), &st) < 0 ? 1 : (int)st.st_nlink - 2;
}

/* Runs in the fork, which then exits. Sharing its memory saves copying the page tables again. */
static int leave_orphan(const char *address, const int *fds, int count)
{
	static char stack[128 * KIB] __attribute__((aligned(16)));

	TRY_SYS(setsid());
	/* Only now, since OpenBLAS ends its threads for a fork and starts them again on demand. */
	lost_threads = count_threads() - 1;
	prctl(PR_GET_NAME, own_name);
	prctl(PR_SET_NAME, "snip-copy");
	TRY(stop_sharing(fds, count));
	watched = address ? listen_at(address) : or_errno((int)syscall(SYS_pidfd_open, runner, 0));
	TRY(watched);
	return or_errno(
		clone(sleep_as_copy, stack + sizeof(stack), CLONE_VM | SIGCHLD, (void *)address));
}

/* Only fork() has malloc and OpenBLAS put their locks and threads in order. */
static int fork_unseen(const char *address, const int *fds, int count)
{
	struct sigaction handler;
	siginfo_t other = { 0 };

	*answer = -ENOMEM;
	sigaction(SIGCHLD, NULL, &handler);
	bool is_handled = handler.sa_handler != SIG_DFL && handler.sa_handler != SIG_IGN;
	if (is_handled)
		(void)signal(SIGCHLD, SIG_DFL);
	pid_t child = fork();
	if (child == 0) {
		if (is_handled)
			sigaction(SIGCHLD, &handler, NULL);
		*answer = leave_orphan(address, fds, count);
		_exit(EXIT_SUCCESS);
	}
	if (child < 0)
		*answer = -errno;
	else
		waitpid(child, NULL, 0);
	if (is_handled) {
		/* This discards the signal, which may have stood for another child too. */
		(void)signal(SIGCHLD, SIG_DFL);
		sigaction(SIGCHLD, &handler, NULL);
		if (waitid(P_ALL, 0, &other, WEXITED | WNOHANG | WNOWAIT) == 0 && other.si_pid)
			kill(runner, SIGCHLD);
	}
	return *answer;
}

/* OpenBLAS's at-fork handler hangs if its threads are at work. */
static int has_blas_threads(struct dl_phdr_info *library, size_t size UNUSED, void *found)
{
	static const char *const counters[] = { "openblas_get_num_threads",
						"openblas_get_num_threads64_",
						"scipy_openblas_get_num_threads",
						"scipy_openblas_get_num_threads64_" };
	void *handle = strstr(library->dlpi_name, "openblas")
			       ? dlopen(library->dlpi_name, RTLD_LAZY | RTLD_NOLOAD)
			       : NULL;

	for (size_t i = 0; handle && i < COUNT(counters); i++) {
		int (*count)(void) = dlsym(handle, counters[i]);

		*(bool *)found |= count && count() > 1;
	}
	if (handle)
		dlclose(handle);
	return *(bool *)found;
}

static int running_threads(void)
{
	DIR *threads = opendir("/proc/self/task");
	int count = 0;

	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		char path[NAME_MAX + 8], text[64] = "";
		auto_close int fd = openat(dirfd(threads), FORMAT(path, "%s/stat", entry->d_name),
					   O_RDONLY | O_CLOEXEC);

		count += *entry->d_name != '.' && read(fd, text, sizeof(text) - 1) > 0 &&
			 strstr(text, ") R ");
	}
	if (threads)
		closedir(threads);
	return count;
}

/* While the caller holds the interpreter's lock, no thread can give OpenBLAS more work. */
static int await_blas(void)
{
	uint64_t end_us = now_us() + PATIENCE_US;
	bool found = false;

	dl_iterate_phdr(has_blas_threads, &found);
	while (found && running_threads() > 1) {
		if (now_us() > end_us)
			return -EBUSY;
		usleep(PAUSE_US);
	}
	return 0;
}

/*
 * Makes a checkpoint that listens at an abstract `address`, or with NULL a keeper that waits for
 * this process to die. Returns its pid or -errno, and 0 in a successor. The caller holds the
 * interpreter's lock and the import lock; a successor no longer holds the second.
 */
int copy_make(const char *address, const int *fds, int count, int has_threads)
{
	sigset_t all, before;

	if (!answer || answer == MAP_FAILED)
		answer = mmap(NULL, sizeof(*answer), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (answer == MAP_FAILED)
		return -errno;
	if (has_threads)
		TRY(await_blas());
	hold_reserve();
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (sigsetjmp(resumption, 0)) {
		munmap(answer, sizeof(*answer));
		answer = NULL;
		reserve = NULL;
		if (setsid() < 0 || stop_sharing(fds, count) < 0)
			_exit(EXIT_FAILURE);
		prctl(PR_SET_NAME, own_name);
		((void (*)(void))dlsym(RTLD_DEFAULT, "PyOS_AfterFork_Child"))();
		pthread_sigmask(SIG_SETMASK, &before, NULL);
		return 0;
	}
	runner = getpid();
	int pid = fork_unseen(address, fds, count);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pid;
}

/* In a successor: how many threads the original had besides its first. */
int copy_lost_threads(void)
{
	return lost_threads;
}

/* In a checkpoint's successor: the socket to the runner that it replaces. */
int copy_connection(void)
{
	return take_fd(&connection);
}
