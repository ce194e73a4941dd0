/* Admission: how many runs, and how much memory, at once; and whose turn is next. */
#pragma once

#include "monitor/run.h"

/* Sizes the slots and the queue from the machine and the current policy. */
void queue_configure(void);

size_t queue_slots(void);
size_t queue_limit(void);
uint64_t queue_memory_bytes(void);
size_t queue_waiting(void);
size_t queue_running(void);

/* Checks a request, and queues or refuses it. */
void queue_submit(struct connection *connection, const struct ask *ask);

/* Starts whatever may start. Called after every event. */
void queue_advance(void);

/* NULL if there is no such run. */
struct run *queue_find(const struct connection *connection, uint64_t ticket);

/* Gives up the run's place or slot. */
void queue_remove(struct run *run);

/* After a reload: whatever has not begun is checked again, and waits again. */
void queue_recheck(void);
