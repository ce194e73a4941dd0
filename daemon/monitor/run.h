/* One run, from its admission to its verdict. */
#pragma once

#include "monitor/caller.h"
#include "monitor/pool.h"
#include "monitor/proxy.h"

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
	struct policy *policy;
	struct permit permit;
	enum run_state state;
	struct box *box;
	struct proxy proxy;

	int helper_socket, helper_pidfd;
	sd_event_source *helper_reply, *timeout, *cpu_check, *memory_event, *proxy_exit;

	uint64_t asked_us, started_us, cpu_before_us;
	enum status stopped_for; /* STATUS_OK unless the monitor ended it */
	bool killed, front_finished;
	struct note end;
	uint32_t cuts;

	struct session *session;
	bool intact; /* the sandbox can serve the session's next call */
	bool told_lost;
	const char *lost_before; /* why there was no state left to run in */
};

struct run *run_new(struct connection *connection, const struct ask *ask,
		    const struct permit *permit);

/* Gives up the sandbox, used or not. */
void run_unprepare(struct run *run);

/* These may free the run. */
void run_refuse(struct run *run, const struct refusal *why, int errors_fd);
void run_fail(struct run *run, const char *step, int error);
void run_conclude(struct run *run);
void run_kill(struct run *run, enum status reason);

/* ASK_CANCEL or ASK_FINISHED. `run` may be NULL. */
void run_hear_front(struct run *run, const struct ask *ask);

/* Ends the runs of closed connections. `gently` only interrupts the calls of sessions. */
void runs_abandon(struct caller *caller, bool gently);

/* The listener of a sandbox that a run holds. */
box_listener run_hear_box;

/* launch.c: gets the run a sandbox and its mounts, and hands it to the front. May free the run. */
void run_launch(struct run *run);

/* verdict.c */
void verdict_reach(struct run *run, const struct proxy_tally *network, struct verdict *verdict);
