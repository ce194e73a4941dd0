/* wall.node: wall.h for node. Runs confined, as the run's user. */
#include "runners/common/wall.h"
#include "runners/node/napi.h"

/* enter() returns [source, input]. */
static void *enter(void *env, void *call UNUSED)
{
	struct job job = wall_enter();

	return addon_strings(env, (const char *[]){ job.source, job.input, NULL });
}

static void *succeed(void *env, void *call)
{
	size_t length;

	wall_succeed(addon_argument(env, call, &length));
}

static void *fail(void *env, void *call)
{
	size_t length;
	const char *message = addon_argument(env, call, &length);

	wall_fail(wall_text(message, length));
}

void *napi_register_module_v1(void *env, void *exports)
{
	addon_export(env, exports, "enter", enter);
	addon_export(env, exports, "succeed", succeed);
	addon_export(env, exports, "fail", fail);
	return exports;
}
