/* Messages that wait for room in a socket, so that sending never blocks. */
#pragma once

#include "base/buffer.h"
#include "base/message.h"

/* All messages in one outbox have the same size. Zeroed, it is empty. */
struct outbox {
	struct buffer waiting;
};

/* Takes over `fds`, which may be NULL. A broken socket shows when it is next read. */
void outbox_send(struct outbox *outbox, int socket, const void *data, size_t size, struct fds *fds);

/* Sends what fits. With a socket of -1, that drops everything. */
void outbox_flush(struct outbox *outbox, int socket, size_t size);

static inline bool outbox_is_empty(const struct outbox *outbox)
{
	return outbox->waiting.size == 0;
}
