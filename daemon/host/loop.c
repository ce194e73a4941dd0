#include "host/loop.h"

#include <stdarg.h>

sd_event *event_loop;

int log_line(const char *pattern, ...)
{
	char text[1024];
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(text, sizeof(text), pattern, args);
	va_end(args);
	(void)fprintf(stderr, "snipd: %s\n", printable(text));
	return -EPERM;
}

void log_cause(const struct cause *why)
{
	int number = (int)strtol(why->details[1], NULL, 10);

	if (why->type == CAUSE_STEP_FAILED)
		log_line("%s: %s", why->details[0], strerror(number));
	if (why->type == CAUSE_RUNTIME_DIED)
		log_line("the %s runtime ended before it was ready, with wait status %#x",
			 why->details[0], number);
}

/* Only a lack of memory gets here. Without its timers the monitor must not go on. */
static void must_work(int r)
{
	if (r < 0) {
		log_line("event loop: %s", strerror(-r));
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
