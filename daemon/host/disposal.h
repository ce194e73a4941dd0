/* Disposal: the end of a process, then of its cgroup, and only then of its ids. */
#pragma once

#include "host/loop.h"

/* In place of a pidfd that could not be received. Its process ends when it finds nobody listening.
 */
#define LOST_PIDFD (-EMFILE)

/*
 * Takes over the pidfd, which may be -1, and the leases, which may be NO_ID. The cgroup is that of
 * the first. The process has `grace_us` to end by itself.
 */
void dispose_of(int pidfd, uint64_t grace_us, id_t id, id_t second_id, id_t third_id);

size_t disposals_pending(void);
