/*
 * Starts a template, in a child of the monitor. It gets a root like a run's, no network, a uid of
 * its own and no capabilities, and only then executes the interpreter. It has no user or pid
 * namespace, or it could not enter a sandbox's, and no filter, which would bind every runner.
 */
#pragma once

#include "base/message.h"
#include "policy/policy.h"

/* Where a template says that it is ready, and then reads each struct confinement. */
#define TEMPLATE_FD 3

void warm_start(const struct profile *profile, const struct section *preload, const char *lib_dir,
		const char *cgroup, id_t id, int socket) __attribute__((noreturn));
