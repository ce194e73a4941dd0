/*
 * snipd-front: speaks JSON with every connection of one caller, carries code and output to and from
 * sandboxes, and shapes results. It has a spare uid, an empty root, a seccomp filter and a memory
 * cap, and it decides nothing: the monitor checks each request.
 */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "base/json_read.h"
#include "base/message.h"
#include "front/refusal.h"
#include "wire/front.h"

#define MAX_LINE (64 * MIB)
#define MAX_ID 256

/* Past this much unread, whoever is writing to a caller or a run has to wait. */
#define HIGH_WATER MIB

struct connection {
	TAILQ_ENTRY(connection) link;
	uint64_t number;
	int fd;
	sd_event_source *source;
	struct buffer in, out;
	size_t scanned;     /* of `in`, known to hold no line end */
	bool skipping;      /* the rest of a line that was refused */
	bool ended, broken; /* it will send no more; it is gone */
	bool held;
	TAILQ_HEAD(, call) calls;
	size_t call_bytes;
};

/* link.c. The listener may take descriptors out of `fds`. */
typedef void front_listener(const struct tell *tell, struct fds *fds);
int front_open(size_t budget_bytes, front_listener *listener);

/* Handles one event. */
int front_wait(void);

void front_ask(const struct connection *connection, struct ask *ask);
bool front_can_ask(void);
bool front_is_stopping(void);

/* What the buffers may add up to before new work is put off. */
size_t front_budget(void);

/* Watches `fd` for `events`, which may be 0. */
void front_watch(sd_event_source **source, int fd, uint32_t events, sd_event_io_handler_t handler,
		 void *context);
void front_unwatch(sd_event_source **source, int *fd);

/* connection.c */
void connection_add(uint64_t number, int fd);
struct connection *connection_find(uint64_t number);

/* After every event: takes the lines that can be taken, and chooses what to wait for. */
void connections_settle(void);
bool connections_remain(void);

/* reply.c: a reply is written straight into `out` between these two. `id` is JSON text, or NULL. */
struct buffer *reply_begin(struct connection *connection, const char *id);
void reply_end(struct connection *connection);
void reply_flush(struct connection *connection);
void reply_error(struct connection *connection, const char *id, const struct refusal *why);
