/* Starts the daemon's other programs. */
#pragma once

#include "base/message.h"
#include "wire/plan.h"

enum program {
	PROGRAM_BUILDER,
	PROGRAM_INIT,
	PROGRAM_FRONT,
	PROGRAM_PROXY,
	PROGRAMS
};

/* Holds them open, so that an upgrade cannot pair this monitor with another version's. */
int programs_open(const char *dir);

/*
 * Starts a front or a proxy as root, in a new cgroup, and returns its pidfd. Its first act is
 * jail_enter(). It gets `socket`, its filter and `file`, which may be -1, from descriptor 3 up. It
 * is told of `memory_bytes`, and capped at `spare_bytes` more.
 */
int spawn_jailed(enum program program, id_t id, uint64_t memory_bytes, uint64_t spare_bytes,
		 int socket, const struct sock_fprog *filter, int file);

/* Hands an order to the builder, which is started if need be. `fds` stay the caller's. */
int builder_order(const struct order *order, const struct fds *fds);

/* Lets the builder finish its orders and end. */
void builder_stop(void);
