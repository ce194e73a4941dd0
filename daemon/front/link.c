/* The front's event loop, and its side of the socket to the monitor. */
#include "front/front.h"

#include <sys/socket.h>

#include "base/outbox.h"

static sd_event *loop;
static sd_event_source *monitor;
static struct outbox outbox;
static size_t budget;
static bool stopping;
static front_listener *listener;

size_t front_budget(void)
{
	return budget;
}

bool front_can_ask(void)
{
	return outbox_is_empty(&outbox);
}

bool front_is_stopping(void)
{
	return stopping;
}

void front_ask(const struct connection *connection, struct ask *ask)
{
	ask->connection = connection->number;
	outbox_send(&outbox, FRONT_MONITOR_FD, ask, sizeof(*ask), NULL);
}

void front_watch(sd_event_source **source, int fd, uint32_t events, sd_event_io_handler_t handler,
		 void *context)
{
	/* A source with no events would still report a hang-up, over and over. */
	if (!events)
		*source = sd_event_source_disable_unref(*source);
	else if ((*source ? sd_event_source_set_io_events(*source, events)
			  : sd_event_add_io(loop, source, fd, events, handler, context)) < 0)
		abort();
}

void front_unwatch(sd_event_source **source, int *fd)
{
	*source = sd_event_source_disable_unref(*source);
	close_fd(fd);
}

static int on_monitor(sd_event_source *source UNUSED, int fd, uint32_t events, void *context UNUSED)
{
	auto_fds struct fds fds = { 0 };
	struct tell tell;

	outbox_flush(&outbox, fd, sizeof(struct ask));
	if (events == EPOLLOUT)
		return 0;
	int r = message_receive(fd, &tell, sizeof(tell), &fds, NULL, MSG_DONTWAIT);
	/* A reset only says that the monitor left asks unread; what it sent is still to come. */
	if (r < 0)
		stopping = r != -EAGAIN && r != -ECONNRESET;
	else
		listener(&tell, &fds);
	return 0;
}

int front_open(size_t budget_bytes, front_listener *given)
{
	budget = budget_bytes;
	listener = given;
	return sd_event_new(&loop);
}

int front_wait(void)
{
	front_watch(&monitor, FRONT_MONITOR_FD,
		    stopping ? 0 : EPOLLIN | (front_can_ask() ? 0 : EPOLLOUT), on_monitor, NULL);
	return sd_event_run(loop, UINT64_MAX);
}
