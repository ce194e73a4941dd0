/*
 * Builds one sandbox, in a child of the monitor, so that the monitor waits for none of it. The
 * builder is root. It clones the process that becomes init, which is root only inside its own user
 * namespace. No caller has been chosen yet, so nothing here sees a request.
 */
#pragma once

#include "policy/policy.h"

struct blueprint {
	const struct policy *policy;
	const struct profile *profile;
	const char *cgroup, *lib_dir;
	bool session;
	id_t run_id, init_id;
	id_t owner_id; /* of the user namespace: init, or the template that will enter it */
	int monitor_fd, stdio[3], memory_event_fd, init_program_fd;
	int template_fd; /* -1 for a runner that is started afresh */
};

/* Progress and failure go to `monitor_fd` as notes. */
void sandbox_build(const struct blueprint *blueprint) __attribute__((noreturn));
