/*
 * The gateway's one connection to snipd, and the requests that wait for it. snipd is sent only as
 * many runs as it has slots. One that has been sent may start at any moment, so it is never turned
 * down for having waited.
 */
#pragma once

#include <systemd/sd-event.h>

#include "http/exchange.h"

/* The bytes of bodies and answers past which no more bodies are taken. */
#define QUEUE_MEMORY_BUDGET (512 * MIB)

struct queue_state {
	bool daemon_up, backed_up;
	uint64_t slots, running, waiting;
};

/* Once snipd has been silent for `stall_timeout_ms` though it was asked, all are turned down. */
int queue_start(sd_event *loop, uint64_t stall_timeout_ms);

/* Holds the exchange until it calls `answered`, which is never from within this call. */
void queue_add(struct exchange *exchange);

/* It has waited long enough; a run that snipd has been sent goes on. */
void queue_expire(struct exchange *exchange);

/* Its client has left; a run that has started is cancelled. */
void queue_abandon(struct exchange *exchange);

/* Sends what can be sent. Call it before the loop waits. */
void queue_advance(void);

/* From now on health checks are turned down, and runs are not. */
void queue_fail_health_checks(void);

/* From now on what waits is turned down, and only what runs is seen to its end. */
void queue_drain(void);

struct queue_state queue_state(void);

void queue_free(void);
