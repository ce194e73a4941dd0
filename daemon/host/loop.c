#include "host/loop.h"

sd_event *event_loop;

/* Only a lack of memory gets here. Without its timers the monitor must not go on. */
static void must_work(int r)
{
	if (r < 0) {
		log_line("event loop: %s", strerror(-r));
		log_flush();
		abort();
	}
}

void watch_fd(sd_event_source **source, int fd, sd_event_io_handler_t handler, void *context)
{
	unwatch(source);
	must_work(sd_event_add_io(event_loop, source, fd, EPOLLIN, handler, context));
}

void set_timer(sd_event_source **source, uint64_t delay_us, sd_event_time_handler_t handler,
	       void *context)
{
	unwatch(source);
	must_work(sd_event_add_time(event_loop, source, CLOCK_MONOTONIC, now_us() + delay_us, 1,
				    handler, context));
}

void unwatch(sd_event_source **source)
{
	*source = sd_event_source_disable_unref(*source);
}
