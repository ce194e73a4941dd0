/* Starting processes, and holding them by pidfd. */
#pragma once

#include "base/message.h"

/*
 * Like fork(), with extra clone flags, into the cgroup `cgroup_fd` unless that is -1. Returns the
 * pid or -errno. The child has its parent's thread id cached, so it must not raise() or lock.
 */
pid_t process_clone(uint64_t flags, int cgroup_fd, int *pidfd);

/* fork() itself, for a child that allocates memory while its parent has threads. */
pid_t process_fork(int *pidfd);

void process_kill(int pidfd);

/* Renumbers `fds` as 0, 1, 2 and so on, open across exec, and closes every other descriptor. */
int process_keep_only(const int *fds, size_t count);

/* Closes every descriptor from 3 up, but for those listed, which keep their numbers. */
int process_close_others(const int *fds, size_t count);

/* Enters the v1 cgroups among the doors from cgroup_open_doors(). */
int process_join_cgroups(const int *doors, size_t count);

/* Gives every signal its default action. */
void process_default_signals(void);

int process_unblock_signals(void);
