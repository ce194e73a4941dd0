/*
 * The system calls that glibc wraps only from 2.36 on, under the names of their manual pages.
 * Include this in place of <sys/mount.h> and <sys/pidfd.h>.
 */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After <sys/mount.h>, whose enumerations its macros would break. */
#include <linux/mount.h>

/* A newer glibc has declared some of these names already. */
#define fsconfig direct_fsconfig
#define fsmount direct_fsmount
#define fsopen direct_fsopen
#define fspick direct_fspick
#define mount_setattr direct_mount_setattr
#define move_mount direct_move_mount
#define open_tree direct_open_tree
#define pidfd_open direct_pidfd_open
#define pidfd_send_signal direct_pidfd_send_signal

static inline int fsconfig(int fs, unsigned command, const char *key, const void *value, int aux)
{
	return (int)syscall(SYS_fsconfig, fs, command, key, value, aux);
}

static inline int fsmount(int fs, unsigned flags, unsigned attributes)
{
	return (int)syscall(SYS_fsmount, fs, flags, attributes);
}

static inline int fsopen(const char *type, unsigned flags)
{
	return (int)syscall(SYS_fsopen, type, flags);
}

static inline int fspick(int dir_fd, const char *path, unsigned flags)
{
	return (int)syscall(SYS_fspick, dir_fd, path, flags);
}

static inline int mount_setattr(int dir_fd, const char *path, unsigned flags,
				const struct mount_attr *attr, size_t size)
{
	return (int)syscall(SYS_mount_setattr, dir_fd, path, flags, attr, size);
}

static inline int move_mount(int from_fd, const char *from, int to_fd, const char *to,
			     unsigned flags)
{
	return (int)syscall(SYS_move_mount, from_fd, from, to_fd, to, flags);
}

static inline int open_tree(int dir_fd, const char *path, unsigned flags)
{
	return (int)syscall(SYS_open_tree, dir_fd, path, flags);
}

static inline int pidfd_open(pid_t pid, unsigned flags)
{
	return (int)syscall(SYS_pidfd_open, pid, flags);
}

static inline int pidfd_send_signal(int pidfd, int signal, siginfo_t *info, unsigned flags)
{
	return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, info, flags);
}
