/* The answers to the requests that run nothing, as rows. They hold only what the caller may know.
 */
#pragma once

#include "monitor/queue.h"

/* Returns a file of them. */
int facts_gather(const struct peer *peer, const struct ask *ask, size_t connections,
		 struct cause *why);
