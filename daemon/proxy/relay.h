/* One connection from the run: its request, the answer, and the bytes that then pass both ways. */
#pragma once

#include "base/util.h"

#include <poll.h>

/* The run's, and the server's. */
#define RELAY_SOCKETS 2

struct relay;

/* Takes over `client`, which does not block. */
struct relay *relay_new(int client);

/* Fills RELAY_SOCKETS entries, and returns when it must be served even if none is ready. */
uint64_t relay_watch(const struct relay *relay, struct pollfd *watched);

/* False once the relay has ended, and is freed. */
bool relay_serve(struct relay *relay, const struct pollfd *watched);
