/* Fixed-size messages, with descriptors, on a Unix socket. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

#define MESSAGE_MAX_FDS 12

/* Zeroed, it is empty. */
struct fds {
	size_t count;
	int fd[MESSAGE_MAX_FDS];
};

#define auto_fds __attribute__((cleanup(fds_close)))

void fds_add(struct fds *fds, int fd);
void fds_close(struct fds *fds);

/* Adds what a libc call has just returned, or gives -errno. */
int fds_add_new(struct fds *fds, int fd);

int fds_add_copies(struct fds *fds, const struct fds *originals);

/* `fds` may be NULL, and stay the sender's. `flags` are send()'s. */
int message_send(int socket, const void *data, size_t size, const struct fds *fds, int flags);

/*
 * -EPIPE: the peer is gone. -EBADMSG: the message has another size. With NULL `fds`, any that
 * come are closed. `sender` may be NULL, and needs SO_PASSCRED.
 */
int message_receive(int socket, void *data, size_t size, struct fds *fds, pid_t *sender, int flags);
