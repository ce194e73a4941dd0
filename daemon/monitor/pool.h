/* Finished sandboxes, parked for the profiles that are in use. */
#pragma once

#include "monitor/box.h"
#include "monitor/permit.h"

/* A place in the line for a sandbox. */
struct order {
	TAILQ_ENTRY(order) link;
	struct pool *pool; /* NULL unless it is waiting */
	bool afresh;       /* a template has failed it once */
	/* Gets the sandbox, or the reason; `errors_fd` is the runtime's stderr, or -1. */
	void (*filled)(struct order *order, struct box *box);
	void (*failed)(struct order *order, const struct refusal *why, int errors_fd);
};

struct pool {
	TAILQ_ENTRY(pool) link;
	const struct profile *profile;
	const struct section *preload;
	bool session; /* those are built on demand, and never forked */
	struct template *template, *successor;
	TAILQ_HEAD(, box) parked, building;
	TAILQ_HEAD(, order) orders;
	size_t parked_count, building_count, order_count, target;
	sd_event_source *refill, *idle;
};

TAILQ_HEAD(pool_list, pool);
extern struct pool_list pools;

/* One of the order's functions is called, perhaps at once.  */
void pool_order(struct order *order, const struct permit *permit);
void pool_withdraw(struct order *order);

/* Call when a run has been answered. */
void pool_refill_soon(const struct permit *permit);

/* No order may be waiting. */
void pools_drop(void);

/* How many sandboxes are being built, or are about to be. */
size_t pool_unfinished(const struct pool *pool);
