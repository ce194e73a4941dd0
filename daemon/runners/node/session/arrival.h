/* Lets the event loop of a background session run between calls. */
#pragma once

/* onArrival(listener), once. */
void *arrival_watch(void *env, void *call);

/* expect() has the listener called, from the event loop, as soon as begin() would not wait. */
void *arrival_expect(void *env, void *call);
