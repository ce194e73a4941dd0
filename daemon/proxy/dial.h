/*
 * The one way out: check the name, look it up once, check each address, and connect to an address
 * that was checked.
 */
#pragma once

#include "proxy/resolver.h"
#include "proxy/rules.h"

enum dial_state {
	DIAL_LOOKING_UP,
	DIAL_CONNECTING,
	DIAL_CONNECTED,
	DIAL_REFUSED, /* by policy */
	DIAL_FAILED,
};

struct dial {
	enum dial_state state;
	struct host target;
	struct lookup lookup; /* once connecting: the checked addresses that are still to try */
	int fd;               /* the caller takes it once it is connected */
	bool tried_ipv4;      /* in the latest attempt */
	uint64_t deadline_us; /* of that attempt */
	char why[2 * HOST_SIZE + 128];
};

/* `dial` must stay where it is until it is connected, refused or failed. */
void dial_start(struct dial *dial, const struct host *target);

/* Moves on, if there is cause. `ready` says that `fd` is writable or has an error. */
void dial_continue(struct dial *dial, bool ready);
