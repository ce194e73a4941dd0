/*
 * Measures how long a run has waited for a processor that others held.
 *
 * The kernel counts each thread's time on a processor and in the queue for one. From those comes
 * the time in which the run had work to do. Alone, that work would have taken its CPU time, spread
 * over as many processors as its threads, its cap and the machine allow. The rest was waiting.
 */
#pragma once

#include "wire/sizes.h"

struct thread_time {
	pid_t tid;
	uint64_t ran_us, queued_us;
};

/* Zeroed, it has measured nothing. */
struct meter {
	uint64_t read_us, cpu_us; /* at the latest reading: the time, and the cgroup's CPU time */
	struct thread_time *threads; /* sorted; NULL before the first reading */
	size_t count, runnable;

	uint64_t waited_us;    /* up to when the run last had nothing to do */
	int64_t spell_us;      /* since then */
	uint64_t unclaimed_us; /* not yet known as work: a wait is counted only once it is over */
	uint64_t still_us;     /* skipped: sleep, unless a thread's own count shows a wait */
};

void meter_start(struct meter *meter, uint64_t cpu_us);

/* `cpu_thousandths` is the most that the run could use at once if it were alone. */
void meter_read(struct meter *meter, id_t cgroup, uint64_t cpu_thousandths);

/* Cheap, in place of a reading. False unless the run slept at the last, and has not run since. */
bool meter_skip_if_still(struct meter *meter, id_t cgroup);

/* How long to leave before the next reading, so that no caller can keep the monitor reading. */
uint64_t meter_pause_us(const struct meter *meter);

uint64_t meter_waited_us(const struct meter *meter);

/* Leaves the totals. */
void meter_stop(struct meter *meter);
