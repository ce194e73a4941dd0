/* The monitor's event loop and its log. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "wire/cause.h"
#include "wire/sizes.h"

extern sd_event *event_loop;

/* One line on stderr, with control characters replaced. Gives -EPERM, for a caller that fails. */
int log_line(const char *pattern, ...) printf_like(1);

/* Logs a failure of our own, and nothing else. */
void log_cause(const struct cause *why);

/* Event sources that cannot fail to be made. A timer fires once, until it is set again. */
void watch_fd(sd_event_source **source, int fd, sd_event_io_handler_t handler, void *context);
void set_timer(sd_event_source **source, uint64_t delay_us, sd_event_time_handler_t handler,
	       void *context);
void unwatch(sd_event_source **source);
