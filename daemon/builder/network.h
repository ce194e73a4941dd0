/* A sandbox's network, from inside its namespace. */
#pragma once

int network_raise_loopback(void);

/* Returns a socket that listens on loopback, for a proxy outside to accept from. */
int network_listen_for_proxy(void);
