/* call.node: takes a session's calls for node and for bun. Runs confined, as the run's user. */
#include "runners/common/call.h"
#include "runners/node/heap.h"
#include "runners/node/napi.h"
#include "runners/node/session/arrival.h"
#include "runners/node/session/interrupt.h"

/* begin() waits for a call, and returns [[directory, file, source], args, variables]. */
static void *begin(void *env, void *call UNUSED)
{
	const struct job *job = call_begin();
	const char *const *lists[] = {
		(const char *[]){ job->directory, job->file, job->source, NULL },
		(const char **)job->args,
		(const char **)job->variables,
	};
	void *result;

	call_source_file();
	addon_check(napi_create_array(env, &result));
	for (uint32_t i = 0; i < COUNT(lists); i++)
		addon_check(napi_set_element(env, result, i, addon_strings(env, lists[i])));
	interrupt_allow(true);
	return result;
}

/* end(code) answers the call. The code is given as text. */
static void *end(void *env, void *call)
{
	size_t length;

	interrupt_allow(false);
	auto_free char *code = addon_argument(env, call, &length);
	call_end((int)strtol(code, NULL, 10));
	return NULL;
}

void *napi_register_module_v1(void *env, void *exports)
{
	heap_restrain();
	addon_export(env, exports, "canUnwind", interrupt_can_unwind);
	addon_export(env, exports, "watch", interrupt_watch);
	addon_export(env, exports, "relay", interrupt_relay);
	addon_export(env, exports, "settle", interrupt_settle);
	addon_export(env, exports, "holdFirst", interrupt_hold_first);
	addon_export(env, exports, "isHeld", interrupt_is_held);
	addon_export(env, exports, "onArrival", arrival_watch);
	addon_export(env, exports, "expect", arrival_expect);
	addon_export(env, exports, "begin", begin);
	addon_export(env, exports, "end", end);
	return exports;
}
