/* The monitor's event loop. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "host/log.h"
#include "wire/sizes.h"

extern sd_event *event_loop;

/* Event sources that cannot fail to be made. A timer fires once, until it is set again. */
void watch_fd(sd_event_source **source, int fd, sd_event_io_handler_t handler, void *context);
void set_timer(sd_event_source **source, uint64_t delay_us, sd_event_time_handler_t handler,
	       void *context);
void unwatch(sd_event_source **source);
