/* Lets SIGINT stop any JavaScript in node, wherever the event loop is. Runs confined. */
#pragma once

#include <stdbool.h>

/* watch(listener) takes the signal over. The listener is called once the running code has left. */
void *interrupt_watch(void *env, void *call);

/* The signal is ignored unless it is allowed. This forgets one that has not been dealt with. */
void interrupt_allow(bool allowed);
