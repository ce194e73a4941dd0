#include "front.h"

#define BUDGET (256 * MIB)

/* Every watch of a run has the same handler. */
static sd_event_io_handler_t latest_handler;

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

void front_run(struct call *call, const struct terms *terms, const char *frames, size_t size)
{
	struct tell start = tell_of(TELL_START), end = tell_of(TELL_VERDICT);
	struct fds fds = { START_FDS,
			   { file_of("", 0), file_of("", 0), file_of(frames, size),
			     file_of(frames, size) } };
	auto_close int returned = file_of(frames, size);

	start.terms = *terms;
	call_hear(call, &start, &fds);
	dup2(returned, call->fds[START_JOB]);
	while (!call->finished)
		latest_handler(NULL, call->fds[START_JOB], EPOLLIN, call);
	call_hear(call, &end, NULL);
}

void front_disconnect(struct connection *connection)
{
	connection->broken = true;
	stirred_set(connection, true);
	connections_settle();
	assert(buffer_total() == 0);
}
