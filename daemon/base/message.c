#include "base/message.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/socket.h>

union control {
	struct cmsghdr align;
	char bytes[CMSG_SPACE(MESSAGE_MAX_FDS * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

void fds_add(struct fds *fds, int fd)
{
	assert(fds->count < MESSAGE_MAX_FDS);
	fds->fd[fds->count++] = fd;
}

int fds_add_new(struct fds *fds, int fd)
{
	TRY_SYS(fd);
	fds_add(fds, fd);
	return 0;
}

void fds_close(struct fds *fds)
{
	while (fds->count)
		close_fd(&fds->fd[--fds->count]);
}

int fds_add_copies(struct fds *fds, const struct fds *originals)
{
	for (size_t i = 0; i < originals->count; i++)
		TRY(fds_add_new(fds, fcntl(originals->fd[i], F_DUPFD_CLOEXEC, 0)));
	return 0;
}

int message_send(int socket, const void *data, size_t size, const struct fds *fds, int flags)
{
	union control control = { .bytes = { 0 } };
	struct iovec vector = { (void *)data, size };
	struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1 };

	if (fds && fds->count) {
		size_t bytes = fds->count * sizeof(int);

		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(bytes);
		control.align = (struct cmsghdr){ CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS };
		memcpy(control.bytes + CMSG_LEN(0), fds->fd, bytes);
	}
	TRY_SYS(TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)));
	return 0;
}

int message_receive(int socket, void *data, size_t size, struct fds *fds, pid_t *sender, int flags)
{
	union control control;
	struct iovec vector = { data, size };
	struct msghdr message = { .msg_iov = &vector, .msg_iovlen = 1 };
	auto_fds struct fds received = { 0 };

	/* Given no room, the kernel drops descriptors without ever installing them. */
	if (fds || sender) {
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	int n = or_errno(TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC)));
	TRY(n);
	for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part;
	     part = CMSG_NXTHDR(&message, part)) {
		const unsigned char *at = CMSG_DATA(part),
				    *end = (unsigned char *)part + part->cmsg_len;

		if (part->cmsg_type == SCM_CREDENTIALS && sender)
			memcpy(sender, at + offsetof(struct ucred, pid), sizeof(*sender));
		for (int fd; part->cmsg_type == SCM_RIGHTS && at < end; at += sizeof(fd)) {
			memcpy(&fd, at, sizeof(fd));
			if (received.count < MESSAGE_MAX_FDS)
				fds_add(&received, fd);
			else
				close(fd);
		}
	}
	if (n == 0)
		return -EPIPE;
	if ((size_t)n != size || message.msg_flags & MSG_TRUNC)
		return -EBADMSG;
	if (fds) {
		*fds = received;
		received.count = 0;
	}
	return 0;
}
