/* Disposal: the end of a process, then of its cgroup, and only then of its ids. */
#pragma once

#include "monitor/monitor.h"

/*
 * Takes over the pidfd, which may be -1, and the leases, which may be NO_ID. The cgroup is that of
 * the first. The process has `grace_us` to end by itself.
 */
void remains_dispose(int pidfd, uint64_t grace_us, id_t id, id_t second_id, id_t third_id);

size_t remains_count(void);
