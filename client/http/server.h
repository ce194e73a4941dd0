/* The HTTP side: libmicrohttpd, driven from our event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "base/util.h"

#define SERVER_MAX_CONNECTIONS 16384

struct server_options {
	bool needs_token;
	uint64_t max_body_bytes, client_timeout_ms;
	uint64_t queue_timeout_ms; /* 0: no limit */
};

/* Takes over the listening socket. */
int server_start(sd_event *loop, int listener, const struct server_options *options);

/* Does what can be done now. The loop may wait at most server_wait_us() before it calls again. */
void server_run(void);
uint64_t server_wait_us(void);

/* From now on each answer closes its connection, so that the next request may go elsewhere. */
void server_send_clients_away(void);

/* Stops listening. server_drained() says when the last request has been answered. */
void server_drain(void);
bool server_drained(void);

void server_free(void);
