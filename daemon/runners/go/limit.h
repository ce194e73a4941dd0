/* Go cannot see its cgroup here, and would let garbage grow past the run's memory. */
#pragma once

#include "base/util.h"

/* Passes `set` an assignment of GOMEMLIMIT, unless there is one. A fifth is left for the rest. */
static inline void go_limit_memory(void (*set)(char *assignment))
{
	static char assignment[48];
	const char *memory_mb = getenv("SNIP_MEMORY_MB");

	if (!memory_mb || getenv("GOMEMLIMIT"))
		return;
	(void)snprintf(assignment, sizeof(assignment), "GOMEMLIMIT=%luMiB",
		       strtoul(memory_mb, NULL, 10) * 4 / 5);
	set(assignment);
}
