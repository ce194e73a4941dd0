/* The front's start, and its side of the socket to the monitor. */
#include "front/front.h"

#include <malloc.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/outbox.h"
#include "front/call.h"
#include "sandbox/jail.h"

static sd_event *loop;
static sd_event_source *monitor;
static struct outbox outbox;
static size_t budget;
static bool stopping;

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
	else if (tell.type != TELL_CONNECTION)
		call_hear(call_find(connection_find(tell.connection), tell.ticket), &tell, &fds);
	else
		connection_add(tell.connection, fds.count ? take_fd(&fds.fd[0]) : -1);
	return 0;
}

/* Left to itself, malloc keeps whatever a burst took below the last block that is still in use. */
static void give_back_memory(void)
{
	static bool burst;

	burst |= buffer_total() > HIGH_WATER / 2;
	if (burst && buffer_total() == 0) {
		malloc_trim(0);
		burst = false;
	}
}

int main(int argc, char **argv)
{
	if (argc != 3 || jail_enter((id_t)strtoul(argv[1], NULL, 10), FRONT_FILTER_FD, false) < 0)
		return EXIT_FAILURE;
	/* Decoding a request and encoding a result each briefly need as much again. */
	budget = strtoull(argv[2], NULL, 10) / 3;
	if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || sd_event_new(&loop) < 0)
		return EXIT_FAILURE;

	while (!stopping || connections_remain()) {
		front_watch(&monitor, FRONT_MONITOR_FD,
			    stopping ? 0 : EPOLLIN | (front_can_ask() ? 0 : EPOLLOUT), on_monitor,
			    NULL);
		if (sd_event_run(loop, UINT64_MAX) < 0)
			return EXIT_FAILURE;
		connections_settle();
		give_back_memory();
	}
	return EXIT_SUCCESS;
}
