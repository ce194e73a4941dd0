#include "floor.h"

#include <err.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/syscalls.h"
#include "host/cgroup.h"

#define NAMESPACES                                                                                 \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | \
	 CLONE_NEWCGROUP)
#define ID_MAP "0 65534 1"
/* Of the directory of cgroups: no daemon has so high a number. */
#define FIRST_NUMBER 1000000

/* Only for a loop or a sandbox. The first process outlives them, and clears up. */
#define MUST(call) checked(or_errno(call), #call)

static struct sock_filter steps[BPF_MAXINSNS];
static struct sock_fprog filter = { .filter = steps };
static volatile sig_atomic_t *stopping; /* shared by all loops */

static int checked(int result, const char *what)
{
	if (result < 0) {
		warnx("%s: %s", what, strerror(-result));
		*stopping = true;
		_exit(EXIT_FAILURE);
	}
	return result;
}

static int compile_filter(const char *calls)
{
	auto_free char *names = must(strdup(calls));
	auto_close int file = memfd_create("filter", MFD_CLOEXEC);
	scmp_filter_ctx context = must(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
	int r = 0;

#if SCMP_VER_MAJOR > 2 || SCMP_VER_MINOR >= 5
	r = seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
#endif
	for (char *rest = names, *name; r == 0 && (name = strsep(&rest, " "));) {
		int number = seccomp_syscall_resolve_name(name);

		if (number >= 0)
			r = seccomp_rule_add(context, SCMP_ACT_ALLOW, number, 0);
	}
	r = r ?: seccomp_export_bpf(context, file);
	seccomp_release(context);
	TRY(r);
	TRY_SYS(r = (int)pread(file, steps, sizeof(steps), 0));
	filter.len = (unsigned short)((size_t)r / sizeof(*steps));
	return 0;
}

/* The mount namespace that each turn copies. A new /proc is allowed only beside an old one. */
static void make_root(void)
{
	MUST(unshare(CLONE_NEWNS));
	MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	MUST(mount("tmpfs", "/tmp", "tmpfs", 0, "mode=755"));
	MUST(chdir("/tmp"));
	umask(022);
	MUST(mkdir("usr", 0755) ?: mkdir("proc", 0755) ?: mkdir("tmp", 0755));
	MUST(mount("/usr", "usr", NULL, MS_BIND, NULL));
	MUST(mount(NULL, "usr", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL));
	MUST(mount("proc", "proc", "proc", 0, NULL));
	MUST(syscall(SYS_pivot_root, ".", "."));
	MUST(umount2(".", MNT_DETACH));
}

static void confine(const struct fds *doors, int mapped)
{
	auto_close int network = MUST(socket(AF_INET, SOCK_DGRAM, 0));
	eventfd_t once;

	for (size_t i = 1; i < doors->count; i++)
		MUST(write(doors->fd[i], "0", 1));
	MUST(eventfd_read(mapped, &once));
	MUST(setresgid(0, 0, 0) ?: setresuid(0, 0, 0));
	MUST(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL));
	MUST(mount("tmpfs", "/tmp", "tmpfs", MS_NOSUID | MS_NODEV, NULL));
	MUST(ioctl(network, SIOCSIFFLAGS,
		   &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }));
	MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
}

/* True in the sandbox. */
static bool turn(id_t group, int mapped)
{
	auto_fds struct fds doors = { 0 };
	char path[64];
	int status, r;

	/* Two v1 controllers may share a hierarchy. */
	for (size_t i = 0; i < HIERARCHIES && cgroup_dirs[i] >= 0; i++)
		if (mkdirat(cgroup_dirs[i], FORMAT(path, "%u", group), 0755) < 0 && errno != EEXIST)
			checked(-errno, "make a cgroup");
	checked(cgroup_open_doors(group, &doors), "open a cgroup");

	struct clone_args how = { .flags = NAMESPACES | CLONE_INTO_CGROUP,
				  .exit_signal = SIGCHLD,
				  .cgroup = (uint64_t)doors.fd[0] };
	pid_t pid = MUST(syscall(SYS_clone3, &how, sizeof(how)));
	if (pid == 0) {
		confine(&doors, mapped);
		return true;
	}
	checked(write_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/uid_map", pid), ID_MAP), path);
	checked(write_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/gid_map", pid), ID_MAP), path);
	MUST(eventfd_write(mapped, 1));
	MUST(waitpid(pid, &status, 0));
	checked(status ? -ECANCELED : 0, "a sandbox failed");
	for (int tries = 0; (r = cgroup_remove(group)) == -EBUSY && tries < 10000; tries++)
		usleep(100);
	checked(r, "remove a cgroup");
	return false;
}

/* Returns only in a sandbox. */
static void loop(id_t group, uint64_t end_us)
{
	int mapped = MUST(eventfd(0, 0));

	make_root();
	do {
		if (turn(group, mapped))
			return;
	} while (!*stopping && now_us() < end_us);
	_exit(EXIT_SUCCESS);
}

static void stop(int signal UNUSED)
{
	*stopping = true;
}

static bool is_never_gone(unsigned number UNUSED)
{
	return false;
}

int floor_enter(int loops, double seconds, const char *calls)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE };

	stopping = mmap(NULL, sizeof(*stopping), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	if (stopping == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	for (size_t i = 0; i < COUNT(signals); i++)
		(void)signal(signals[i], stop);
	checked(compile_filter(calls), "compile the filter");
	checked(cgroups_open(NULL, FIRST_NUMBER + (unsigned)getpid(), is_never_gone),
		"make cgroups beneath its own");

	uint64_t start_us = now_us();
	for (int i = 0; i < loops && !*stopping; i++) {
		pid_t pid = fork();

		if (pid == 0) {
			loop((id_t)i + 1, start_us + (uint64_t)(seconds * 1e6));
			return 0;
		}
		if (pid < 0)
			*stopping = true;
	}
	for (int status; wait(&status) > 0;)
		if (status)
			*stopping = true;

	uint64_t took_us = now_us() - start_us;
	cgroups_close();
	_exit(*stopping || dprintf(STDOUT_FILENO, "%ju\n", (uintmax_t)took_us) < 0);
}
