/* Starts the daemon's other programs. */
#pragma once

#include "base/message.h"
#include "wire/plan.h"

enum program {
	PROGRAM_BUILDER,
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

/* Starts the template that `plan` describes, and returns its pidfd. */
int spawn_template(int plan, id_t id, int socket);

/* Makes the sandboxes of one plan, which its owner sets and closes. */
struct builder {
	int plan, socket, pidfd;
	unsigned orders;
};

#define NO_BUILDER ((struct builder){ -1, -1, -1, 0 })

/* Hands it an order. It is started if need be. `fds` stay the caller's. */
int builder_order(struct builder *builder, const struct order *order, const struct fds *fds);

/* Lets it finish its orders and end. The next order starts another. */
void builder_stop(struct builder *builder);
