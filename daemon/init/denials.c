/* Answers the calls that the run's filter does not allow. None of them is ever let through. */
#include "init/init.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/paths.h"

/* Opens what a caller of the *at() family meant. With no `path_address`, that is `dir_fd` itself.
 */
static int open_target(pid_t pid, int dir_fd, uint64_t path_address)
{
	char name[64], path[PATH_MAX] = "";

	if (dir_fd == AT_FDCWD)
		FORMAT(name, "/proc/%d/cwd", pid);
	else
		FORMAT(name, "/proc/%d/fd/%d", pid, dir_fd);
	auto_close int dir = open_resolving(AT_FDCWD, name, O_PATH | O_DIRECTORY, 0);
	if (dir < 0 || !path_address)
		return take_fd(&dir);

	auto_close int memory =
		open_resolving(AT_FDCWD, FORMAT(name, "/proc/%d/mem", pid), O_RDONLY, 0);
	TRY(memory);
	TRY_SYS(pread(memory, path, sizeof(path) - 1, (off_t)path_address));
	return open_resolving(dir, path, O_PATH | O_DIRECTORY, RESOLVE_NO_MAGICLINKS);
}

/*
 * `chmod 755` passes 02755 for a directory that is already set-gid, as in a team's project, and a
 * filter cannot tell that from setting the bit. Init can, and does it with the run's own rights, on
 * a descriptor, so that nothing can be swapped after the check.
 */
static int keep_set_gid(const struct seccomp_notif *call)
{
	const __u64 *args = call->data.args;
	int number = call->data.nr;
	auto_close int dir = -1;
	mode_t mode = (mode_t)args[number == SYS_fchmodat ? 2 : 1];
	struct stat st;
	char self[64];

	if (number == SYS_fchmodat)
		dir = open_target((pid_t)call->pid, (int)args[0], args[1]);
	else if (number == SYS_fchmod)
		dir = open_target((pid_t)call->pid, (int)args[0], 0);
#ifdef SYS_chmod
	else if (number == SYS_chmod)
		dir = open_target((pid_t)call->pid, AT_FDCWD, args[0]);
#endif
	if (dir < 0 || fstat(dir, &st) < 0 || (mode & (S_ISUID | S_ISGID)) != S_ISGID ||
	    !(st.st_mode & S_ISGID))
		return -EPERM;
	return or_errno(chmod(FORMAT(self, "/proc/self/fd/%d", dir), mode));
}

void denials_answer(int listener, const struct init_setup *setup, uint8_t *denied)
{
	struct seccomp_notif call = { 0 };

	/* The caller may have been killed since. */
	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
		return;
	unsigned number = (unsigned)call.data.nr;
	bool named = number < MAX_CALL_NUMBER && isset(setup->named_calls, number);
	struct seccomp_notif_resp answer = { .id = call.id, .error = named ? -EPERM : -ENOSYS };

	if (named && denied && (answer.error = keep_set_gid(&call)) == -EPERM)
		setbit(denied, number);
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}
