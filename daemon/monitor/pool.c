#include "monitor/pool.h"

#include "sandbox/runtime.h"

/* Building would compete with a short run and its answer for the processor, so it starts after. */
#define REFILL_AFTER_ANSWER_US 500
#define REFILL_DURING_RUN_US 20000

struct pool_list pools = TAILQ_HEAD_INITIALIZER(pools);

static void on_note(struct box *box, const struct note *note);

static void pool_free(struct pool *pool)
{
	TAILQ_CONCAT(&pool->parked, &pool->building, link);
	FOR_EACH_SAFE(box, &pool->parked, link)
		box_free(box);
	template_free(pool->template);
	template_free(pool->successor);
	unwatch(&pool->refill);
	unwatch(&pool->idle);
	TAILQ_REMOVE(&pools, pool, link);
	free(pool);
}

/* A spent template serves on until its successor is warm, unless it is dead. */
static struct template *pick_template(struct pool *pool)
{
	if (pool->session || !pool->profile->values[KEY_TEMPLATE].count)
		return NULL;
	if (!pool->successor && (!pool->template || template_is_spent(pool->template)))
		pool->successor = template_start(pool->profile, pool->preload);
	if (pool->successor && (!pool->template || pool->template->state != TEMPLATE_READY ||
				pool->successor->state != TEMPLATE_WARMING)) {
		template_free(pool->template);
		pool->template = pool->successor;
		pool->successor = NULL;
	}
	if (!pool->template || pool->template->state > TEMPLATE_READY)
		return NULL;
	pool->template->forks++;
	return pool->template;
}

static int build(struct pool *pool, bool afresh)
{
	struct box *box;

	TRY(box_build(pool->profile, pool->session, afresh ? NULL : pick_template(pool), on_note,
		      pool, &box));
	TAILQ_INSERT_TAIL(&pool->building, box, link);
	pool->building_count++;
	return 0;
}

static void build_for(struct pool *pool, struct order *order)
{
	struct refusal why;
	int r = build(pool, order->afresh);

	if (r >= 0)
		return;
	refuse(&why, r == -EAGAIN || r == -EMFILE ? BUSY : INTERNAL, "start a sandbox: %s",
	       strerror(-r));
	pool_withdraw(order);
	order->failed(order, &why, -1);
}

static int on_refill(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct pool *pool = context;

	unwatch(&pool->refill);
	if (pool->parked_count + pool->building_count >= pool->target + pool->order_count)
		return 0;
	/* One at a time, so that requests are heard in between. */
	if (build(pool, false) >= 0)
		set_timer(&pool->refill, 0, on_refill, pool);
	return 0;
}

static int on_idle(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct pool *pool = context;
	uint64_t idle_us = daemon_limit(KEY_IDLE_TIMEOUT) * 1000;

	/* Halfway there, what a burst added goes. */
	if (pool->target == 0 && pool->order_count == 0) {
		pool_free(pool);
		return 0;
	}
	pool->target = 0;
	while (pool->parked_count > 1) {
		struct box *box = TAILQ_FIRST(&pool->parked);

		TAILQ_REMOVE(&pool->parked, box, link);
		pool->parked_count--;
		box_free(box);
	}
	set_timer(&pool->idle, idle_us / 2, on_idle, pool);
	return 0;
}

/* No sandbox is built to replace a failed one, or a broken runtime would be retried for ever. */
static void fail_an_order(struct pool *pool, struct box *box, const struct note *note)
{
	struct order *order = TAILQ_FIRST(&pool->orders);
	struct refusal why;

	box_explain(box, note, &why);
	bool awaited = pool->order_count > pool->building_count,
	     forked = box->owner_id != box->init_id;
	if (note->type == NOTE_FAILED && note->value == ETIME && pool->template &&
	    pool->template->id == box->owner_id)
		template_give_up(pool->template);
	if (!awaited || forked)
		log_line("%s", why.message);
	if (!awaited)
		return;
	if (forked) {
		order->afresh = true;
		build_for(pool, order);
		return;
	}
	pool_withdraw(order);
	order->failed(order, &why,
		      note->type == NOTE_RUNNER_DIED ? take_fd(&box->stdio.fd[2]) : -1);
}

static void on_note(struct box *box, const struct note *note)
{
	struct pool *pool = box->holder;
	struct order *order = TAILQ_FIRST(&pool->orders);
	bool was_building = box->deadline;

	if (was_building) {
		TAILQ_REMOVE(&pool->building, box, link);
		pool->building_count--;
	} else {
		TAILQ_REMOVE(&pool->parked, box, link);
		pool->parked_count--;
	}
	box_expect(box, false);
	if (!was_building || note->type != NOTE_READY) {
		fail_an_order(pool, box, note);
		box_free(box);
	} else if (order) {
		pool_withdraw(order);
		order->filled(order, box);
	} else {
		TAILQ_INSERT_TAIL(&pool->parked, box, link);
		pool->parked_count++;
	}
}

static struct pool *pool_find(const struct permit *permit)
{
	FOR_EACH_SAFE(pool, &pools, link)
		if (pool->profile == permit->profile && pool->preload == permit->preload &&
		    pool->session == permit->session)
			return pool;
	return NULL;
}

static struct pool *pool_new(const struct permit *permit)
{
	struct pool *pool = must(calloc(1, sizeof(*pool)));

	pool->profile = permit->profile;
	pool->preload = permit->preload;
	pool->session = permit->session;
	TAILQ_INIT(&pool->parked);
	TAILQ_INIT(&pool->building);
	TAILQ_INIT(&pool->orders);
	TAILQ_INSERT_TAIL(&pools, pool, link);
	return pool;
}

static int check_runtime(const struct profile *profile, struct refusal *why)
{
	const char *missing = runtime_missing(profile, monitor.lib_dir);
	const char *install = profile->values[KEY_INSTALL].text;

	if (!missing)
		return 0;
	return refuse(why, UNAVAILABLE, "%s is not installed: there is no %s%s%s",
		      profile->language->name, missing, install ? ". To install it: " : "",
		      install ?: "");
}

void pool_order(struct order *order, const struct permit *permit)
{
	struct pool *pool = pool_find(permit);
	struct box *box = pool ? TAILQ_FIRST(&pool->parked) : NULL;
	struct refusal why;

	if (!box && check_runtime(permit->profile, &why) < 0) {
		order->failed(order, &why, -1);
		return;
	}
	pool = pool ?: pool_new(permit);
	/* Each request that finds nothing parked makes the pool larger. */
	pool->target = MIN(MAX(pool->target + !box, 2),
			   pool->session ? 0 : pool->profile->values[KEY_POOL].number);
	set_timer(&pool->idle, daemon_limit(KEY_IDLE_TIMEOUT) * 1000 / 2, on_idle, pool);
	if (!pool->refill)
		set_timer(&pool->refill, REFILL_DURING_RUN_US, on_refill, pool);
	if (box) {
		TAILQ_REMOVE(&pool->parked, box, link);
		pool->parked_count--;

		order->filled(order, box);
		return;
	}
	order->pool = pool;
	TAILQ_INSERT_TAIL(&pool->orders, order, link);
	if (++pool->order_count > pool->building_count)
		build_for(pool, order);
}

void pool_withdraw(struct order *order)
{
	if (!order->pool)
		return;
	TAILQ_REMOVE(&order->pool->orders, order, link);
	order->pool->order_count--;
	order->pool = NULL;
}

void pool_refill_soon(const struct permit *permit)
{
	struct pool *pool = pool_find(permit);
	uint64_t due_us;

	if (pool && (!pool->refill || (sd_event_source_get_time(pool->refill, &due_us) >= 0 &&
				       due_us > now_us() + REFILL_AFTER_ANSWER_US)))
		set_timer(&pool->refill, REFILL_AFTER_ANSWER_US, on_refill, pool);
}

void pools_drop(void)
{
	FOR_EACH_SAFE(pool, &pools, link)
		pool_free(pool);
}

size_t pool_unfinished(const struct pool *pool)
{
	size_t wanted = pool->refill ? pool->target + pool->order_count : 0;

	return MAX(pool->building_count, wanted - MIN(wanted, pool->parked_count));
}
