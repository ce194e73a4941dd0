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

/* Puts `item` at the end of a TAILQ unless it is there, or takes it off if it is. */
#define SET_LISTED(head, item, link, wanted)                                                       \
	do {                                                                                       \
		bool listed_ = (item)->link.tqe_prev, wanted_ = (wanted);                          \
		if (wanted_ && !listed_)                                                           \
			TAILQ_INSERT_TAIL(head, item, link);                                       \
		if (listed_ && !wanted_) {                                                         \
			TAILQ_REMOVE(head, item, link);                                            \
			(item)->link.tqe_prev = NULL;                                              \
		}                                                                                  \
	} while (0)

/* What a call means for its connection, or several do. */
struct burden {
	size_t bytes;
	size_t stdin_to_spare; /* no more lines are taken until the run has read some */
	size_t short_of_room;  /* its files must wait in the sandbox */
};

struct connection {
	uint64_t number; /* first, as the key of a tree */
	TAILQ_ENTRY(connection) link, stirred_link, asking_link, unread_link;
	int fd;
	sd_event_source *source;
	struct buffer in, out;
	size_t scanned;     /* of `in`, known to hold no line end */
	bool skipping;      /* the rest of a line that was refused */
	bool ended, broken; /* it will send no more; it is gone */
	bool all_read;      /* it has ended, and its last line is taken */
	bool held;
	TAILQ_HEAD(, call) calls;
	TAILQ_HEAD(, call) paused; /* those whose output waits for `out` to shrink */
	void *runs;                /* a tree of the calls that run code and have an id */
	struct burden burden;      /* of all its calls */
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

static inline bool front_is_tight(void)
{
	return buffer_total() > front_budget();
}

/* Watches `fd` for `events`, which may be 0. */
void front_watch(sd_event_source **source, int fd, uint32_t events, sd_event_io_handler_t handler,
		 void *context);
void front_unwatch(sd_event_source **source, int *fd);

/* connection.c */
void connection_add(uint64_t number, int fd);
struct connection *connection_find(uint64_t number);

/*
 * After every event: takes the lines that can be taken, and chooses what to wait for. It looks only
 * at connections that were stirred, and at those that waited for what has now changed.
 */
void connections_settle(void);
bool connections_remain(void);

/* stirred.c: whoever changes a connection, or one of its calls, stirs it. */
void stirred_set(struct connection *connection, bool stirred);
struct connection *stirred_first(void);

/* reply.c: a reply is written straight into `out` between these two. `id` is JSON text, or NULL. */
struct buffer *reply_begin(struct connection *connection, const char *id);
void reply_end(struct connection *connection);
void reply_flush(struct connection *connection);
void reply_error(struct connection *connection, const char *id, const struct refusal *why);
