/* One sandbox while it is being built. Init gets a copy of it when it is cloned. */
#pragma once

#include "sandbox/parts.h"

struct site {
	const struct order *order;
	const struct plan *plan;
	const struct fds *fds; /* the order's */
	int monitor_fd, template_fd;
	int inits_fd; /* the cgroup of every init */
	struct parts parts;
	bool staged; /* its root is a copy of the stage */
	struct fds runner_fds;
	int runner_socket, clerk_socket, go[2];
	bool has_cgroup;
	pid_t init_pid;
};

/* A table of these ends with an empty one. */
struct step {
	const char *name;
	int (*apply)(struct site *site);
};

/* Stops at the first step that fails, and words that in `failure`. */
bool site_take_steps(struct site *site, const struct step *steps, struct note *failure);
