/* How a job ended, from the monitor's own timers and the kernel's counters. */
#pragma once

#include "monitor/job.h"

/* A sandbox that ran out of memory is killed, as it cannot go on. */
void verdict_reach(const struct job *job, const struct proxy_tally *network,
		   struct verdict *verdict);
