/* Looks names up in the host's hosts file, and then in DNS, exactly as given: with no search list.
 */
#pragma once

#include "base/util.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/queue.h>

#define RESOLVER_SOCKETS 16
#define MAX_ADDRESSES 32

/* It must stay where it is while `pending`. */
struct lookup {
	bool pending;
	const char *fault; /* why there is no address */
	size_t count;
	struct in6_addr addresses[MAX_ADDRESSES];
	char name[256];
	LIST_ENTRY(lookup) link;
};

/* Reads the host's settings, so it comes before the jail; and after the rules are loaded. */
int resolver_open(void);

void resolver_look_up(const char *name, struct lookup *lookup);

/* Fills RESOLVER_SOCKETS entries, and returns when it must be served even if none is ready. */
uint64_t resolver_watch(struct pollfd *watched);
void resolver_serve(const struct pollfd *watched);
