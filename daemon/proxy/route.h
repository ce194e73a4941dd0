/* Asks the kernel whether an address is this host's own. Nothing is sent to that address. */
#pragma once

#include "base/util.h"

#include <netinet/in.h>

/* 1 if a packet for `address` would be delivered here, and 0 if elsewhere or nowhere. */
int route_is_local(const struct in6_addr *address);
