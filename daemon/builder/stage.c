#include "builder/stage.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>

#include "base/syscalls.h"
#include "sandbox/process.h"
#include "sandbox/root.h"

#define RECENT_US 100000

static int host_fd = -1, host_mounts_fd = -1, stage_fd = -1;
static bool on_stage;
static uint64_t compared_us;
static struct buffer identity; /* of the parts that were last tried, whether or not they served */

int stage_open(void)
{
	TRY_SYS(host_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
	return or_errno(host_mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
}

void stage_close(void)
{
	close_fd(&host_fd);
	close_fd(&host_mounts_fd);
	close_fd(&stage_fd);
}

static void forget(void)
{
	close_fd(&stage_fd);
	buffer_free(&identity);
}

void stage_check_mounts(void)
{
	if (poll(&(struct pollfd){ host_mounts_fd, POLLPRI, 0 }, 1, 0) != 0)
		forget();
}

int stage_enter(void)
{
	on_stage = true;
	return or_errno(setns(stage_fd, CLONE_NEWNS));
}

void stage_leave(void)
{
	if (on_stage && setns(host_fd, CLONE_NEWNS) < 0)
		_exit(EXIT_FAILURE);
	on_stage = false;
}

/* The descriptor table is the builder's, so nothing may be left open in it. */
static int put_proc_in(int place)
{
	auto_close int fs = fsopen("proc", FSOPEN_CLOEXEC);

	TRY_SYS(fs);
	TRY_SYS(fsconfig(fs, FSCONFIG_CMD_CREATE, NULL, NULL, 0));
	auto_close int proc = fsmount(fs, FSMOUNT_CLOEXEC,
				      MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
	TRY_SYS(proc);
	return or_errno(dup3(proc, place, O_CLOEXEC));
}

/*
 * Returns a detached proc that shows no process. It is made in a user namespace, so that the kernel
 * refuses it wherever it would refuse a sandbox's own: on a host that masks parts of /proc.
 */
static int make_empty_proc(void)
{
	auto_close int place = fcntl(host_fd, F_DUPFD_CLOEXEC, 0);
	int status;

	TRY_SYS(place);
	pid_t pid =
		process_clone(CLONE_FILES | CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID, -1, NULL);
	TRY(pid);
	if (pid == 0)
		_exit(put_proc_in(place) < 0);
	TRY_SYS(waitpid(pid, &status, 0));
	return status == 0 ? take_fd(&place) : -EPERM;
}

static bool is_shared(const char *path)
{
	return !root_is_per_sandbox(path);
}

/* Returns the namespace, and may leave us in it. */
static int build(struct parts *parts)
{
	auto_close int proc = make_empty_proc();

	TRY(proc);
	TRY(parts_open_contents(parts));
	TRY(parts_detach(parts, is_shared));
	on_stage = true;
	TRY_SYS(unshare(CLONE_NEWNS));
	auto_close int made = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
	TRY_SYS(made);
	TRY(root_enter_shared(parts, proc));
	return take_fd(&made);
}

bool stage_is_recent(void)
{
	return stage_fd >= 0 && now_us() - compared_us < RECENT_US;
}

bool stage_provide(struct parts *parts)
{
	const struct buffer *now = &parts->identity;

	compared_us = now_us();
	if (identity.size == now->size && memcmp(identity.data, now->data, now->size) == 0)
		return stage_fd >= 0;
	forget();
	buffer_add(&identity, now->data, now->size);
	stage_fd = build(parts);
	stage_leave();
	parts_close_trees(parts);
	parts->culprit = NULL;
	return stage_fd >= 0;
}
