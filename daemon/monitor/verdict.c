/* How a run ended, from the monitor's own timers and the kernel's counters. */
#include "monitor/run.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/units.h"
#include "monitor/ids.h"
#include "monitor/session.h"
#include "policy/calls.h"
#include "policy/filter.h"
#include "sandbox/cgroup.h"

static void deny(struct verdict *verdict, const char *kind, const char *what, const char *rule)
{
	if (verdict->denial_count == MAX_DENIALS)
		return;

	struct denial *denial = &verdict->denials[verdict->denial_count++];
	FORMAT(denial->kind, "%s", kind);
	FORMAT(denial->what, "%s", what);
	FORMAT(denial->rule, "%s", rule);
}

/* `ceiling` is the line that bounds a limit which the request chose for itself. */
static void deny_limit(const struct run *run, struct verdict *verdict, enum key key,
		       enum key ceiling, bool asked)
{
	const struct value *values = run->permit.profile->values;
	const char *rule = values[asked || !values[key].rule ? ceiling : key].rule;

	if (rule)
		deny(verdict, "limit", policy_keys[key].name, rule);
}

static void offer_more(struct verdict *verdict, const char *field, uint64_t had, uint64_t most)
{
	size_t used = strlen(verdict->message), room = sizeof(verdict->message) - used;

	if (had < most)
		format_into(verdict->message + used, room, "; %s may be up to %" PRIu64, field,
			    most);
	else
		format_into(verdict->message + used, room,
			    "; that is the most that this tier allows");
}

static void explain_stop(const struct run *run, struct verdict *verdict)
{
	const struct permit *permit = &run->permit;
	const struct value *values = permit->profile->values;
	const char *fate = run->intact ? "interrupted" : "killed";

	switch (verdict->status) {
	case STATUS_TIMEOUT:
		verdict->exit_code = 124;
		FORMAT(verdict->message, "timed out after %s and was %s",
		       duration_text(permit->timeout_ms).text, fate);
		offer_more(verdict, "timeout_ms", permit->timeout_ms,
			   values[KEY_MAX_TIMEOUT].number);
		deny_limit(run, verdict, KEY_TIMEOUT, KEY_MAX_TIMEOUT, run->ask.timeout_ms);
		break;
	case STATUS_CPU_LIMIT:
		verdict->exit_code = 152;
		FORMAT(verdict->message, "used up its CPU limit of %s and was %s",
		       duration_text(permit->cpu_limit_ms).text, fate);
		deny_limit(run, verdict, KEY_CPU_LIMIT, KEY_MAX_TIMEOUT, false);
		break;
	case STATUS_MEMORY_LIMIT:
		verdict->exit_code = 137;
		FORMAT(verdict->message, "ran out of memory at %s and was killed",
		       size_text(permit->memory_bytes).text);
		offer_more(verdict, "memory_mb", permit->memory_bytes / MIB,
			   MIN(values[KEY_MAX_MEMORY].number, permit->memory_quota) / MIB);
		deny_limit(run, verdict, KEY_MEMORY, KEY_MAX_MEMORY, run->ask.memory_mb);
		break;
	default:
		verdict->exit_code = 130;
		FORMAT(verdict->message, "cancelled%s",
		       monitor.draining ? ": the daemon is stopping" : "");
	}
}

static void list_denials(const struct run *run, bool out_of_tasks,
			 const struct proxy_tally *network, struct verdict *verdict)
{
	const struct {
		bool hit;
		enum key key;
	} limits[] = {
		{ out_of_tasks, KEY_TASKS },
		{ run->end.scratch_full, KEY_SCRATCH },
		{ run->cuts & CUT_OUTPUT, KEY_MAX_OUTPUT },
		{ run->cuts & CUT_LINES, KEY_MAX_OUTPUT_LINES },
		{ run->cuts & CUT_STREAM, KEY_MAX_STREAM },
		{ run->cuts & CUT_FILE_COUNT, KEY_MAX_FILES },
		{ run->cuts & CUT_FILE_BYTES, KEY_MAX_FILES_SIZE },
		{ network->out_of_connections, KEY_NETWORK_CONNECTIONS },
		{ network->out_of_bytes, KEY_NETWORK_BYTES },
	};

	for (size_t i = 0; i < COUNT(limits); i++)
		if (limits[i].hit)
			deny_limit(run, verdict, limits[i].key, limits[i].key, false);
	for (size_t i = 0; i < MAX_TALLIED_HOSTS && *network->refused[i]; i++)
		deny(verdict, "host", network->refused[i],
		     run->permit.profile->values[KEY_ALLOW_HOSTS].rule);
	for (int call = 0; call < MAX_CALL_NUMBER && verdict->denial_count < MAX_DENIALS; call++) {
		if (!isset(run->end.denied_calls, call))
			continue;
		auto_free char *name = calls_name(call);
		if (name)
			deny(verdict, "syscall", name,
			     filter_rule_for(run->policy, run->permit.profile->filter, call));
	}
}

void verdict_reach(struct run *run, const struct proxy_tally *network, struct verdict *verdict)
{
	uint64_t now = now_us(), started_us = run->started_us ?: now;
	struct cgroup_usage usage = { 0 };
	int status = run->end.value;

	FORMAT(verdict->language, "%s", run->ask.language);
	FORMAT(verdict->tier, "%s", run->ask.tier);
	if (run->state >= RUN_PLACING) {
		struct cgroup_name cgroup = id_cgroup(run->box->run_id);

		usage = cgroup_usage(cgroup.text);
		verdict->cpu_us =
			MAX(cgroup_cpu_us(cgroup.text), run->cpu_before_us) - run->cpu_before_us;
		verdict->memory_peak_bytes = usage.memory_peak_bytes;
	}
	/* Init's clock is nearer to the run; ours bounds it. */
	verdict->duration_us = run->state == RUN_ENDED
				       ? MIN(run->end.duration_us, now - run->asked_us)
				       : now - started_us;
	verdict->queue_us = started_us - run->asked_us;

	verdict->status = usage.out_of_memory ? STATUS_MEMORY_LIMIT : run->stopped_for;
	run->intact &= verdict->status != STATUS_MEMORY_LIMIT;
	if (run->lost_before) {
		verdict->status = STATUS_ERROR;
		verdict->exit_code = 1;
		FORMAT(verdict->message,
		       "session '%s' is lost: %s. The code did not run; the next call starts "
		       "afresh",
		       run->ask.session, run->lost_before);
	} else if (verdict->status != STATUS_OK) {
		explain_stop(run, verdict);
	} else if (WIFSIGNALED(status)) {
		verdict->status = STATUS_SIGNAL;
		verdict->exit_code = 128 + WTERMSIG(status);
	} else {
		verdict->exit_code = WEXITSTATUS(status);
		verdict->status = verdict->exit_code ? STATUS_ERROR : STATUS_OK;
	}
	list_denials(run, session_count_refused_tasks(run, usage.tasks_refused), network, verdict);
	session_judge(run, verdict);
}
