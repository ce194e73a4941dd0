/*
 * The rows that answer a request which runs nothing. They hold only what the caller may know, and
 * the front makes the reply of them. Each is listed with its texts, in order.
 */
#pragma once

#include "base/rows.h"

enum fact {
	/* Policy. The values that follow a heading are its own; those before any are grants. */
	FACT_LANGUAGE, /* name, default tier */
	FACT_TIER,     /* name */
	FACT_DATABASE, /* name */
	FACT_PROFILE,  /* language, tier, 1 if pure, 1 if its runtime is missing */
	FACT_VALUE, /* key, rule, number, text, the language of `tiers.LANGUAGE`, its items' count
		     */
	FACT_ITEM,  /* text, rule */

	FACT_DAEMON, /* pid, uptime in µs, 1 on hybrid cgroups, reloads, 1 if draining, 1 if the
			last reload failed, its first error */
	FACT_LOAD, /* slots, running, queued, queue limit, connections, leased ids, sessions, bytes
		      set aside, and the most of those */
	FACT_RUN,  /* uid, pid, language, tier, enum run_stage, age in µs, number, session */
	FACT_POOL, /* language, tier, preload set, parked, building */
	FACT_RESULTS,  /* enum status, count */
	FACT_REFUSALS, /* enum refusal_code, count */
	FACT_FAULTS,   /* enum fault, count */
	FACT_TOTALS,   /* audit records lost; all runs' durations, and their waits, in µs */
	FACT_LATENCY,  /* ms, the runs that took no longer, those that waited no longer */
	FACT_DENIAL,   /* kind, what, rule, count */

	/* Uid, name and enum session_stage. Unless an earlier daemon lost it, also language, tier,
	 * workspace, database, MiB, calls, age and idleness in µs, bytes in use, 1 if in the
	 * background, and its checkpoints. */
	FACT_SESSION,
	FACT_FOUND, /* 1 if there was such a session or run */
};

enum run_stage {
	RUN_QUEUED,
	RUN_STARTING,
	RUN_RUNNING
};

enum session_stage {
	SESSION_IS_IDLE,
	SESSION_IS_RUNNING,
	SESSION_IS_LOST
};
