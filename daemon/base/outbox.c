#include "base/outbox.h"

#include <sys/socket.h>

void outbox_send(struct outbox *outbox, int socket, const void *data, size_t size, struct fds *fds)
{
	struct fds none = { 0 };

	buffer_add(&outbox->waiting, fds ? fds : &none, sizeof(*fds));
	buffer_add(&outbox->waiting, data, size);
	if (fds)
		fds->count = 0;
	outbox_flush(outbox, socket, size);
}

void outbox_flush(struct outbox *outbox, int socket, size_t size)
{
	while (!outbox_is_empty(outbox)) {
		struct fds fds;

		memcpy(&fds, outbox->waiting.data, sizeof(fds));
		int r = message_send(socket, outbox->waiting.data + sizeof(fds), size, &fds,
				     MSG_DONTWAIT);
		if (r == -EAGAIN)
			return;
		/* Neither side can go on once a message is lost. */
		if (r < 0)
			shutdown(socket, SHUT_RDWR);
		fds_close(&fds);
		buffer_consume(&outbox->waiting, sizeof(fds) + size);
	}
}
