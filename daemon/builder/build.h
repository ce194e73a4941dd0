/*
 * Builds a sandbox from outside, as root: its cgroup, and the process that becomes its init. No
 * caller has been chosen yet, so nothing here sees a request.
 */
#pragma once

#include "wire/plan.h"

/* Does, once, what is the same for every sandbox. */
int build_prepare(struct plan *plan);

/* Progress and failure go to the monitor as notes. `fds` stay the caller's. */
void build_sandbox(const struct order *order, const struct plan *plan, const struct fds *fds);
