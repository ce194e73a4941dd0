/* The front's code, with files for sockets and nothing for a monitor. */
#pragma once

#include "front/call.h"
#include "fuzz.h"

/* Serves a connection that has sent `requests`, and returns it. Its replies go to `replies`. */
struct connection *front_connect(const char *requests, size_t size, int replies);

/* Starts and ends a run whose sandbox sends back `frames`, and prints them too. */
void front_run(struct call *call, const struct terms *terms, const char *frames, size_t size);

/* The same, with its own output and verdict. */
void front_run_as(struct call *call, const struct terms *terms, struct iovec frames,
		  struct iovec printed, const struct tell *end);

/* Takes one of the runs that were asked for, and still stand. NULL if there is none. */
struct call *front_take_asked(const struct connection *connection, size_t choice);

void front_disconnect(struct connection *connection);
