#include "front.h"

#define BUDGET (256 * MIB)

/* Every watch of a run has the same handler. */
static sd_event_io_handler_t latest_handler;
static struct buffer asked; /* tickets */

size_t front_budget(void)
{
	return BUDGET;
}

bool front_can_ask(void)
{
	return true;
}

bool front_is_stopping(void)
{
	return false;
}

/* One that is not would cost the caller all of its connections. */
void front_ask(const struct connection *connection UNUSED, struct ask *ask)
{
	assert(ask_is_well_formed(ask));
	if (ask->type == ASK_EXEC)
		buffer_add(&asked, &ask->ticket, sizeof(ask->ticket));
}

struct call *front_take_asked(const struct connection *connection, size_t choice)
{
	uint64_t *tickets = (uint64_t *)asked.data;
	struct call *call = NULL;

	while (!call && asked.size) {
		size_t count = asked.size / sizeof(*tickets);

		call = calls_find(connection, tickets[choice % count]);
		tickets[choice % count] = tickets[count - 1];
		asked.size -= sizeof(*tickets);
	}
	return call;
}

void front_watch(sd_event_source **source UNUSED, int fd UNUSED, uint32_t events UNUSED,
		 sd_event_io_handler_t handler, void *context UNUSED)
{
	latest_handler = handler;
}

void front_unwatch(sd_event_source **source UNUSED, int *fd)
{
	close_fd(fd);
}

struct connection *front_connect(const char *requests, size_t size, int replies)
{
	connection_add(1, dup(replies));
	struct connection *connection = connection_find(1);

	buffer_add(&connection->in, requests, size);
	buffer_puts(&connection->in, "\n");
	connections_settle();
	return connection;
}

void front_run_as(struct call *call, const struct terms *terms, struct iovec frames,
		  struct iovec printed, const struct tell *end)
{
	struct tell start = tell_of(TELL_START);
	struct fds fds = { START_FDS,
			   { file_of("", 0), file_of("", 0),
			     file_of(printed.iov_base, printed.iov_len),
			     file_of(printed.iov_base, printed.iov_len) } };
	auto_close int returned = file_of(frames.iov_base, frames.iov_len);

	start.terms = *terms;
	call_hear(call, &start, &fds);
	dup2(returned, call->fds[START_JOB]);
	while (!call->finished)
		latest_handler(NULL, call->fds[START_JOB], EPOLLIN, call);
	call_hear(call, end, NULL);
}

void front_run(struct call *call, const struct terms *terms, const char *frames, size_t size)
{
	struct iovec both = { (char *)frames, size };
	struct tell end = tell_of(TELL_VERDICT);

	front_run_as(call, terms, both, both, &end);
}

void front_disconnect(struct connection *connection)
{
	connection->broken = true;
	stirred_set(connection, true);
	connections_settle();
	buffer_free(&asked);
	assert(buffer_total() == 0);
}
