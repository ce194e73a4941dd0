/* Decides from a request's line and headers where it goes, and whether it may. */
#pragma once

#include <microhttpd.h>

#include "http/exchange.h"

struct route {
	const char *method, *path;
	const struct api *api;
	bool open; /* it needs no token */
};

/* Finds the route, which may be NULL. If the request may not go on, it has been answered. */
const struct route *route_admit(struct exchange *exchange, struct MHD_Connection *connection,
				const char *method, const char *path, bool needs_token);

/* With the body complete: answers, or returns true if the exchange must wait for snipd. */
bool route_begin(const struct route *route, struct exchange *exchange);
