/* The scheduler: how many jobs, and how much memory, at once; and whose turn is next. */
#pragma once

#include "monitor/job.h"

TAILQ_HEAD(job_list, job);

/* One caller's jobs. */
struct lane {
	TAILQ_ENTRY(lane) link;
	uid_t uid;
	struct job_list queued, admitted;
	size_t queued_count, admitted_count;
	uint64_t admitted_bytes, turn;
};

struct load {
	size_t slots, limit, waiting, running;
	uint64_t memory_bytes, running_bytes;
};

extern const struct load *const load;

/* The listener need not free a job that is over. */
void queue_open(job_listener *listener);

void lane_open(struct lane *lane, uid_t uid);
void lane_close(struct lane *lane);

/* Takes over a new job, checks it, and queues or refuses it. A `late` one is always refused. */
void queue_submit(struct lane *lane, struct job *job, bool late);

/* Starts whatever may start. Called after every event. */
void queue_advance(void);

/* After a reload: whatever has not begun is checked again, and so is every session. */
void queue_recheck(void);

/* Root sees everyone's jobs. */
void queue_add_facts(struct buffer *facts, uid_t uid);
