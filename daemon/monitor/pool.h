/* Sandboxes that are built ahead and parked, for the profiles that are in use. */
#pragma once

#include "monitor/sandbox.h"
#include "policy/permit.h"

/* The listener hears only of sandboxes that have been taken. */
void pools_open(sandbox_listener *listener);

/* Gives one that is parked, or else being built. With `afresh`, no template forks its runner. */
int pool_take(const struct permit *permit, bool afresh, struct sandbox **taken, struct cause *why);

/* Fails if the host is known to lack the runtime. */
int pool_check_runtime(const struct permit *permit, struct cause *why);

/* Call when a run has been answered. */
void pool_refill_soon(const struct permit *permit);

void pools_add_facts(struct buffer *facts);
void pools_drop(void);
