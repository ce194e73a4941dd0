/* The daemon's life once it is set up: signals, reloading and draining. */
#pragma once

#include "monitor/monitor.h"

/* Makes the event loop, and blocks the signals that it will hear. */
int serve_prepare(void);

/* Returns the exit status. `command` is the pid whose end is the daemon's too, or 0. */
int serve(pid_t command);
