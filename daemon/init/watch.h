/* What init waits for, and the chores that it does meanwhile. */
#pragma once

#include "init/init.h"

enum event {
	MONITOR_SPOKE,
	RUNNER_SPOKE, /* a byte, which is in `said` */
	RUNNER_ENDED,
	FRONT_LEFT,
	TIME_PASSED,
};

struct watch {
	const struct init_setup *setup;
	pid_t runner;
	int runner_status;
	char said;
	uint8_t *denied; /* where forbidden calls are marked, or NULL */
};

int watch_start(int listener);

/* Until these are called with -1, the runner's socket and the front's hang-up are events. */
void watch_runner(int fd);
void watch_front(int fd);

/* Reads a session's two pipes for earlier.c, until it is given NULL. */
void watch_output(const int *drains);

/* Reaps orphans and answers forbidden calls until something else happens. -1: no time limit. */
enum event watch_next(struct watch *watch, int timeout_ms);
