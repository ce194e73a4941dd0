/*
 * What the monitor and a run's proxy share. The proxy is started for one run, and killed at its
 * end. They exchange no messages: the monitor reads the tally once, and trusts nothing in it.
 */
#pragma once

#include "wire/sizes.h"

/* Where the proxy listens, on the sandbox's loopback. */
#define PROXY_PORT 3128
#define PROXY_URL "http://127.0.0.1:3128"

/* A proxy starts with that socket, its seccomp filter, and a file that is a struct proxy_page. */
#define PROXY_LISTENER_FD 3
#define PROXY_FILTER_FD 4
#define PROXY_PAGE_FD 5

#define HOST_SIZE 272
#define MAX_TALLIED_HOSTS 8

/* The proxy updates this before the run can see the outcome. Hosts are `host:port`, each once. */
struct proxy_tally {
	uint64_t connections, bytes_sent, bytes_received;
	uint8_t out_of_connections, out_of_bytes;
	char reached[MAX_TALLIED_HOSTS][HOST_SIZE];
	char refused[MAX_TALLIED_HOSTS][HOST_SIZE];
};

struct proxy_page {
	struct proxy_tally tally;
	uint64_t max_connections, max_bytes; /* for the whole run; bytes count both ways */
	char allow_hosts[];                  /* each NUL-terminated, and then an empty one */
};
