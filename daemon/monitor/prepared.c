#include "monitor/prepared.h"

#include "policy/plan.h"

/* A failure is kept for those who waited, and then it is tried again. */
#define FAILURE_KEPT_US 1000000
#define UNUSED_KEPT_US (12 * HOUR_MS * 1000)

static TAILQ_HEAD(, prepared) all = TAILQ_HEAD_INITIALIZER(all);
uint64_t prepared_outcomes;

static int drop(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct prepared *prepared = context;

	sandbox_free(prepared->sandbox);
	builder_stop(&prepared->builder);
	unwatch(&prepared->expiry);
	TAILQ_REMOVE(&all, prepared, link);
	free(prepared);
	prepared_outcomes++;
	return 0;
}

void prepared_hear(struct prepared *prepared, enum sandbox_event event, const struct cause *why)
{
	prepared_outcomes++;
	builder_stop(&prepared->builder);
	if (event == IS_READY)
		return;
	if (prepared->failure.type || (prepared->sandbox && prepared->sandbox->was_ready)) {
		drop(NULL, 0, prepared);
		return;
	}
	log_cause(why);
	prepared->failure = *why;
	if (why->type == CAUSE_RUNTIME_DIED)
		prepared->failure.type = CAUSE_PREPARE_FAILED;
	set_timer(&prepared->expiry, FAILURE_KEPT_US, drop, prepared);
}

struct prepared *prepared_find(const struct profile *preparer)
{
	FOR_EACH_SAFE(prepared, &all, link)
		if (prepared->profile == preparer)
			return prepared;
	return NULL;
}

static struct prepared *start(const struct profile *preparer)
{
	static uint64_t last_number;
	struct prepared *prepared = must(malloc(sizeof(*prepared)));
	struct cause why;

	*prepared = (struct prepared){ .profile = preparer,
				       .number = ++last_number,
				       .builder = NO_BUILDER };
	TAILQ_INSERT_TAIL(&all, prepared, link);
	int r = prepared->builder.plan =
		plan_make(monitor.policy, preparer, KEY_PREPARE, NULL, monitor.lib_dir);
	if (r >= 0)
		r = sandbox_build(preparer, false, true, false, &prepared->builder, NULL,
				  &prepared->sandbox);
	close_fd(&prepared->builder.plan);
	if (r >= 0) {
		prepared->sandbox->prepared = prepared;
	} else {
		because(&why, CAUSE_SHORT_OF_RESOURCES, "start a sandbox", DECIMAL(-r));
		prepared_hear(prepared, STEP_FAILED, &why);
	}
	return prepared;
}

struct prepared *prepared_get(const struct profile *preparer)
{
	struct prepared *prepared = prepared_find(preparer) ?: start(preparer);

	if (!prepared->failure.type)
		set_timer(&prepared->expiry, UNUSED_KEPT_US, drop, prepared);
	return prepared;
}

void prepared_drop_all(void)
{
	FOR_EACH_SAFE(prepared, &all, link)
		drop(NULL, 0, prepared);
}
