/* The monitor's hold on one run's proxy. */
#pragma once

#include "monitor/monitor.h"
#include "wire/proxy.h"

struct proxy {
	id_t id;
	int pidfd, page_fd;
};

#define NO_PROXY ((struct proxy){ NO_ID, -1, -1 })

int proxy_start(struct proxy *proxy, const struct profile *profile, int listener);

/* Its strings come back terminated and printable. False, and all zero, if there was no proxy. */
bool proxy_read_tally(const struct proxy *proxy, struct proxy_tally *tally);

void proxy_stop(struct proxy *proxy);
