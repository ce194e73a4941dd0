/* The confinement of snipd's own helpers. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/*
 * The first thing that a helper does, as root, once its libraries are loaded and before it reads
 * any input. It ends with `id`, an empty root, the filter in `filter_fd`, and no network unless it
 * is the proxy.
 */
int jail_enter(id_t id, int filter_fd, bool keep_network);
