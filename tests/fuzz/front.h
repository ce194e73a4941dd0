/* The front's code, with files for sockets and nothing for a monitor. */
#pragma once

#include "front/call.h"
#include "fuzz.h"

/* Serves a connection that has sent `requests`, and returns it. Its replies go to `replies`. */
struct connection *front_connect(const char *requests, size_t size, int replies);

/* Starts and ends a run whose sandbox sends back `frames`, and prints them too. */
void front_run(struct call *call, const struct terms *terms, const char *frames, size_t size);

void front_disconnect(struct connection *connection);
