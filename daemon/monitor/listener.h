/* The socket that callers connect to. */
#pragma once

#include "monitor/monitor.h"

/* Takes the socket that systemd passed, or else binds `path`. Logs a failure. */
int listener_open(const char *path);

/* Treats this user as a member of the group `snip`. */
void listener_invite(uid_t uid);

/* Under systemd, connections that are still waiting stay for the next daemon. */
void listener_close(void);
