/* Lets SIGINT stop any JavaScript, wherever the event loop is. Runs confined. */
#pragma once

#include <stdbool.h>

/* canUnwind() is truthy if the runtime has what watch() needs. */
void *interrupt_can_unwind(void *env, void *call);

/* In node, watch(listener) takes the signal. It calls the listener once the code has left. */
void *interrupt_watch(void *env, void *call);

/*
 * bun stops code itself, but from a thread, which may act too late and stop the next call. relay()
 * stands before its handler. settle() stops relaying, and is truthy if bun has yet to act.
 */
void *interrupt_relay(void *env, void *call);
void *interrupt_settle(void *env, void *call);

/*
 * bun stops whichever code runs next, which in a background session may be a job's. After
 * holdFirst() a call's first signal is not relayed, and isHeld() is truthy once that has come.
 */
void *interrupt_hold_first(void *env, void *call);
void *interrupt_is_held(void *env, void *call);

/* The signal is ignored unless it is allowed. This forgets one that has not been dealt with. */
void interrupt_allow(bool allowed);
