/* Who is at the other end of a connection, according to the kernel. */
#pragma once

#include "policy/grant.h"

struct peer {
	struct identity identity;
	pid_t pid; /* 0 if it is outside our pid namespace */
	/* Its view of the file system when it was accepted; -1 if that could not be pinned. */
	int namespace_fd, root_fd;
	bool stalled;        /* it is not reading its replies */
	uint64_t resumed_us; /* when it last began to again */
	bool gone;           /* it has hung up */
};

int peer_identify(int socket, struct peer *peer);
void peer_pin(int socket, struct peer *peer);
/* True if the peer's root is this directory, on the same mount, and so in the same namespace. */
bool peer_has_root(const struct peer *peer, int root_fd);

void peer_stall(struct peer *peer, bool stalled);

void peer_free(struct peer *peer);
