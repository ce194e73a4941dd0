/*
 * A thread for what may block: the audit sink, stderr, a name service, a file system. It takes
 * tasks in order. A task shares nothing with the event loop but what it was handed.
 */
#pragma once

#include "base/util.h"

#include <stdatomic.h>

/* How long the monitor waits for a worker that it has no reason to think stuck. */
#define WORKER_PATIENCE_MS 250

struct worker {
	int tasks[2];
	int idle_fd; /* an eventfd that is signalled when the last task is done */
	atomic_size_t pending;
};

int worker_start(struct worker *worker, const char *name);

/* -EAGAIN: some thousands of tasks are waiting already. */
int worker_give(struct worker *worker, void (*task)(void *context), void *context);

/* True once no task is pending. */
bool worker_wait(struct worker *worker, unsigned most_ms);
