/*
 * Builds one sandbox, as root. It clones the process that becomes init, which is root only inside
 * its own user namespace. No caller has been chosen yet, so nothing here sees a request.
 */
#pragma once

#include "wire/plan.h"

/* Progress and failure go to the monitor as notes. */
void build_sandbox(const struct order *order, struct plan *plan, const struct fds *fds)
	__attribute__((noreturn));
