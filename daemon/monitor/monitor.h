/*
 * The monitor: the one long-lived process that is root. It decides who may run what, builds and
 * ends sandboxes, and keeps the record. It reads only fixed structs, and never waits for a run.
 */
#pragma once

#include "host/loop.h"
#include "policy/policy.h"
#include "wire/front.h"

struct monitor {
	struct policy *policy;
	struct policy_source policy_source;
	char *lib_dir;
	uint64_t cpu_thousandths; /* what its affinity and the quotas above it allow */
	uint64_t started_us, reloads;
	char reload_error[POLICY_ERROR_SIZE]; /* "" unless the last one failed */
	bool draining;
};

extern struct monitor monitor;

static inline uint64_t daemon_limit(enum key key)
{
	return monitor.policy->daemon[key].number;
}
