/* The scheduler: which jobs start, by their demand for processors and memory, and whose is next. */
#pragma once

#include "monitor/job.h"

TAILQ_HEAD(job_list, job);

/* One caller's jobs. */
struct lane {
	TAILQ_ENTRY(lane) link;
	uid_t uid;
	struct job_list queued, admitted;
	struct job *passed; /* up to this one, the queued wait for a reader or a session */
	struct holding held;
	uint64_t turn;

	/* What its latest jobs were like. */
	unsigned ended;
	bool brief;
	uint64_t appetite; /* their CPU time, in thousandths of their time limit */
};

struct load {
	size_t slots, queue_limit;
	size_t usual_slots; /* what the queue and the fronts are sized by */
	uint64_t memory_bytes;
	struct holding held;
	size_t busy_lanes;
};

extern const struct load *const load;

/* The listener hears only what a front must be told, and need not free a job that is over. */
void queue_open(job_listener *listener);

void lane_open(struct lane *lane, uid_t uid);
void lane_close(struct lane *lane);

/* One of its connections reads replies again, or one of its sessions is free. */
void lane_unblock(struct lane *lane);

/* Takes over a new job, checks it, and queues or refuses it. A `late` one is always refused. */
void queue_submit(struct lane *lane, struct job *job, bool late);

/* Starts whatever may start. Called after every event. */
void queue_advance(void);

/* After a reload: whatever has not begun is checked again, and so is every session. */
void queue_recheck(void);

/* `uid` is the asker's, and becomes the owner's. Only root finds another's run. */
bool queue_cancel(uint64_t run, uid_t *uid);

/* Root sees everyone's jobs. */
void queue_add_facts(struct buffer *facts, uid_t uid);
