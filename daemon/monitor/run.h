/* One run, from its admission to its verdict. */
#pragma once

#include "monitor/caller.h"
#include "monitor/permit.h"
#include "monitor/pool.h"

enum run_state {
	RUN_QUEUED,
	RUN_PREPARING, /* it waits for a sandbox, and then for its mounts */
	RUN_PLACING,   /* the front is sending the job to init */
	RUN_RUNNING,
	RUN_ENDED, /* the front is reading the last of its output */
};

struct run {
	struct order order; /* first, so that an order is its run */
	TAILQ_ENTRY(run) link;
	struct connection *connection;
	struct ask ask;
	struct permit permit;
	enum run_state state;
	struct box *box;

	int helper_socket, helper_pidfd;
	sd_event_source *helper_reply, *timeout, *cpu_check, *memory_event;

	uint64_t asked_us, started_us, cpu_before_us;
	enum status stopped_for; /* STATUS_OK unless the monitor ended it */
	struct note end;
	bool front_finished;
	uint32_t cuts;
};

struct run *run_new(struct connection *connection, const struct ask *ask,
		    const struct permit *permit);
void run_admit(struct run *run);

/* Gives up the sandbox that it has not used yet. */
void run_unprepare(struct run *run);

/* ASK_CANCEL or ASK_FINISHED. `run` may be NULL. */
void run_hear_front(struct run *run, const struct ask *ask);

/* These may free the run. */
void run_refuse(struct run *run, const struct refusal *why, int errors_fd);
void run_stop(struct run *run, enum status reason);

/* Ends a connection's runs at once, with no one to tell. */
void runs_abandon(struct connection *connection);

/* verdict.c */
void verdict_reach(const struct run *run, struct verdict *verdict);
