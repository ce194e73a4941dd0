/*
 * The monitor: the one long-lived process that is root. It decides who may run what, builds and
 * ends sandboxes, and keeps the record. It reads only fixed structs, and never waits for a run.
 */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "policy/policy.h"
#include "wire/front.h"

struct monitor {
	sd_event *loop;
	struct policy *policy;
	struct policy_source policy_source;
	char *lib_dir;
	int front_program_fd, init_program_fd, proxy_program_fd;
	uint64_t started_us, reloads;
	bool draining;
};

extern struct monitor monitor;

static inline uint64_t daemon_limit(enum key key)
{
	return monitor.policy->daemon[key].number;
}

/* One line on stderr, with control characters replaced. */
void log_line(const char *pattern, ...) printf_like(1);

/* Event sources that cannot fail to be made. A timer fires once, and is set again by the same call.
 */
void watch_fd(sd_event_source **source, int fd, sd_event_io_handler_t handler, void *context);
void set_timer(sd_event_source **source, uint64_t delay_us, sd_event_time_handler_t handler,
	       void *context);
void unwatch(sd_event_source **source);

/* fork(), which also gives the parent a pidfd. */
pid_t fork_held(int *pidfd);

/*
 * Starts a helper program as root, in a new cgroup, and returns its pidfd. Its first act is
 * jail_enter(). It gets `socket`, its filter and `file`, which may be -1, from descriptor 3 up.
 */
int spawn_helper(int program_fd, const char *name, id_t id, uint64_t memory_bytes, int socket,
		 const struct filter *filter, int file);
