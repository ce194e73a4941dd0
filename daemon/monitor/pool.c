#include "monitor/pool.h"

#include "host/lookup.h"
#include "monitor/prepared.h"
#include "policy/plan.h"
#include "wire/facts.h"

/* Building would compete with a short run and its answer for the processor, so it starts after. */
#define REFILL_AFTER_ANSWER_US 500
#define REFILL_DURING_RUN_US 20000
/* A sandbox that can take a workspace costs more, and serves any request. */
#define REQUESTS_AFTER_WORKSPACE 64

struct pool {
	TAILQ_ENTRY(pool) link;
	const struct profile *profile;
	const struct section *preload;
	bool session; /* those are built on demand, and never forked */
	struct builder builder;
	struct template *template, *successor;
	TAILQ_HEAD(, sandbox) sandboxes; /* the parked, and then those being built */
	size_t count, target;
	unsigned own_roots; /* for how many more requests its sandboxes must suit a workspace */
	sd_event_source *refill, *idle;
};

static TAILQ_HEAD(, pool) pools = TAILQ_HEAD_INITIALIZER(pools);
static sandbox_listener *listener;

static struct sandbox *take_out(struct sandbox *sandbox)
{
	TAILQ_REMOVE(&sandbox->pool->sandboxes, sandbox, link);
	sandbox->pool->count--;
	sandbox->pool = NULL;
	return sandbox;
}

static void shrink(struct pool *pool, size_t count)
{
	FOR_EACH_SAFE(sandbox, &pool->sandboxes, link)
		if (pool->count > count)
			sandbox_free(take_out(sandbox));
}

static void pool_free(struct pool *pool)
{
	shrink(pool, 0);
	template_free(pool->template);
	template_free(pool->successor);
	unwatch(&pool->refill);
	unwatch(&pool->idle);
	builder_stop(&pool->builder);
	close_fd(&pool->builder.plan);
	TAILQ_REMOVE(&pools, pool, link);
	free(pool);
}

/* Its sandboxes, and its builder's stage, may be from before a change of the host's files. */
static void renew(struct pool *pool)
{
	shrink(pool, 0);
	builder_stop(&pool->builder);
}

/* What a stale template has forked would mix old modules with new ones, as it would itself. */
static void drop_stale(struct pool *pool)
{
	if (!(pool->template && pool->template->state == TEMPLATE_STALE) &&
	    !(pool->successor && pool->successor->state == TEMPLATE_STALE))
		return;
	renew(pool);
	template_free(pool->template);
	template_free(pool->successor);
	pool->template = pool->successor = NULL;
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

static int build(struct pool *pool, bool afresh, bool to_park, struct sandbox **built)
{
	if (pool->builder.plan < 0)
		TRY(pool->builder.plan =
			    plan_make(monitor.policy, pool->profile,
				      pool->session ? KEY_SESSION : pool->profile->command, NULL,
				      monitor.lib_dir));
	return sandbox_build(pool->profile, pool->session, pool->own_roots > 0, to_park,
			     &pool->builder, afresh ? NULL : pick_template(pool), built);
}

static int on_refill(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct pool *pool = context;
	struct sandbox *sandbox;

	unwatch(&pool->refill);
	drop_stale(pool);
	if (pool->count >= pool->target || build(pool, false, true, &sandbox) < 0)
		return 0;
	sandbox->pool = pool;
	TAILQ_INSERT_TAIL(&pool->sandboxes, sandbox, link);
	pool->count++;
	/* One at a time, so that requests are heard in between. */
	set_timer(&pool->refill, 0, on_refill, pool);
	return 0;
}

static int on_idle(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct pool *pool = context;

	if (pool->target == 0) {
		pool_free(pool);
		return 0;
	}
	/* Halfway there, what a burst added goes. */
	pool->target = 0;
	shrink(pool, 1);
	set_timer(&pool->idle, daemon_limit(KEY_IDLE_TIMEOUT) * 1000 / 2, on_idle, pool);
	return 0;
}

/* A builder may hang on a file system, and a template on anything. */
static void replace_makers(const struct sandbox *overdue)
{
	FOR_EACH_SAFE(pool, &pools, link) {
		if (pool->profile == overdue->profile)
			builder_stop(&pool->builder);
		if (pool->template && pool->template->id == overdue->ids.owner_id)
			template_give_up(pool->template);
	}
}

/* None is built to replace one that failed, or a broken runtime would be retried for ever. */
static void hear(struct sandbox *sandbox, enum sandbox_event event, const struct cause *why)
{
	struct pool *own = sandbox->pool;

	if (event == OVERDUE && !sandbox->was_ready)
		replace_makers(sandbox);
	if (sandbox->prepared) {
		FOR_EACH_SAFE(pool, &pools, link)
			if (pool->profile->preparer == sandbox->profile)
				renew(pool);
		prepared_hear(sandbox->prepared, event, why);
	} else if (!own) {
		listener(sandbox, event, why);
	} else if (event == IS_READY) {
		struct sandbox *before = TAILQ_FIRST(&own->sandboxes);

		while (before->state == PARKED && before != sandbox)
			before = TAILQ_NEXT(before, link);
		if (before == sandbox)
			return;
		TAILQ_REMOVE(&own->sandboxes, sandbox, link);
		TAILQ_INSERT_BEFORE(before, sandbox, link);
	} else {
		log_cause(why);
		sandbox_free(take_out(sandbox));
	}
}

void pools_open(sandbox_listener *given)
{
	listener = given;
	sandboxes_open(hear);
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
	struct pool *pool = must(malloc(sizeof(*pool)));

	*pool = (struct pool){ .profile = permit->profile,
			       .preload = permit->preload,
			       .session = permit->session,
			       .builder = NO_BUILDER };
	TAILQ_INIT(&pool->sandboxes);
	TAILQ_INSERT_TAIL(&pools, pool, link);
	return pool;
}

int pool_check_runtime(const struct permit *permit, struct cause *why)
{
	const struct profile *profile = permit->profile;
	const char *missing = lookup_missing(permit->policy, profile);

	if (!missing)
		return 0;
	return because(why, CAUSE_NOT_INSTALLED, profile->language->name, missing,
		       profile->values[KEY_INSTALL].text);
}

static void expect_workspaces(struct pool *pool, bool workspace)
{
	pool->own_roots = workspace ? REQUESTS_AFTER_WORKSPACE : MAX(pool->own_roots, 1) - 1;
	FOR_EACH_SAFE(sandbox, &pool->sandboxes, link)
		if (workspace && !sandbox->ids.own_root)
			sandbox_free(take_out(sandbox));
}

int pool_take(const struct permit *permit, bool afresh, struct sandbox **taken, struct cause *why)
{
	const struct profile *profile = permit->profile;
	struct pool *pool = pool_find(permit);

	if (!pool)
		TRY(pool_check_runtime(permit, why));
	pool = pool ?: pool_new(permit);
	drop_stale(pool);
	expect_workspaces(pool, permit->workspace);

	struct sandbox *first = afresh ? NULL : TAILQ_FIRST(&pool->sandboxes);
	bool parked = first && first->state == PARKED;
	/* Each request that finds nothing parked makes the pool larger. */
	pool->target = MIN(MAX(pool->target + !parked, 2),
			   pool->session ? 0 : profile->values[KEY_POOL].number);
	set_timer(&pool->idle, daemon_limit(KEY_IDLE_TIMEOUT) * 1000 / 2, on_idle, pool);
	if (!pool->refill)
		set_timer(&pool->refill, REFILL_DURING_RUN_US, on_refill, pool);
	if (first)
		*taken = take_out(first);

	int r = first ? 0 : build(pool, afresh, false, taken);
	if (r >= 0)
		return 0;
	return because(why,
		       r == -EAGAIN || r == -EMFILE ? CAUSE_SHORT_OF_RESOURCES : CAUSE_STEP_FAILED,
		       "start a sandbox", DECIMAL(-r));
}

void pool_refill_soon(const struct permit *permit)
{
	struct pool *pool = pool_find(permit);
	uint64_t due_us;

	if (pool && (!pool->refill || (sd_event_source_get_time(pool->refill, &due_us) >= 0 &&
				       due_us > now_us() + REFILL_AFTER_ANSWER_US)))
		set_timer(&pool->refill, REFILL_AFTER_ANSWER_US, on_refill, pool);
}

void pools_add_facts(struct buffer *facts)
{
	FOR_EACH_SAFE(pool, &pools, link) {
		size_t parked = 0;

		FOR_EACH_SAFE(sandbox, &pool->sandboxes, link)
			parked += sandbox->state == PARKED;
		/* Those that are about to be built count as being so. */
		row_add(facts, FACT_POOL, pool->profile->language->name, pool->profile->tier->name,
			pool->preload ? pool->preload->name : "", DECIMAL(parked),
			DECIMAL(MAX(pool->count, pool->refill ? pool->target : 0) - parked));
	}
}

void pools_drop(void)
{
	FOR_EACH_SAFE(pool, &pools, link)
		pool_free(pool);
	prepared_drop_all();
}
