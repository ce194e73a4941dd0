/* A sandbox's network, from inside its namespace. */
#pragma once

int network_raise_loopback(void);
