/*
 * The clerk of a sandbox with a draft: a child of init that starts snip-draft, confined like the
 * runner, after the run is dead too. Init cannot, as it has given up the capabilities in the
 * sandbox's user namespace that confining needs. The clerk keeps those, and hears only init.
 */
#pragma once

#include "builder/site.h"

/* Returns init's end of its socket. */
int clerk_start(const struct site *site);
