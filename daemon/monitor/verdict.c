#include "monitor/verdict.h"

#include <sys/wait.h>

#include "policy/calls.h"
#include "policy/filter.h"

static void deny(struct verdict *verdict, const char *kind, const char *what, const char *rule)
{
	if (verdict->denial_count == MAX_DENIALS)
		return;

	struct denial *denial = &verdict->denials[verdict->denial_count++];
	FORMAT(denial->kind, "%s", kind);
	FORMAT(denial->what, "%s", what);
	FORMAT(denial->rule, "%s", rule);
}

static void deny_limit(const struct job *job, struct verdict *verdict, enum key key, enum key line)
{
	const char *rule = job->permit.profile->values[line].rule;

	if (rule)
		deny(verdict, "limit", policy_keys[key].name, rule);
}

static void explain_stop(const struct job *job, struct verdict *verdict)
{
	static const struct {
		int exit_code;
		enum cause_type cause;
		size_t field;
	} stops[STATUSES] = {
		[STATUS_TIMEOUT] = { 124, CAUSE_TIMED_OUT, offsetof(struct ask, timeout_ms) },
		[STATUS_CPU_LIMIT] = { 152, CAUSE_OUT_OF_CPU, offsetof(struct ask, cpu_limit_ms) },
		[STATUS_MEMORY_LIMIT] = { 137, CAUSE_OUT_OF_MEMORY,
					  offsetof(struct ask, memory_mb) },
		[STATUS_CANCELLED] = { 130 },
	};
	const struct value *values = job->permit.profile->values;

	verdict->exit_code = stops[verdict->status].exit_code;
	if (verdict->status == STATUS_CANCELLED) {
		because(&verdict->cause,
			job->by_root       ? CAUSE_CANCELLED_BY_ROOT
			: monitor.draining ? CAUSE_CANCELLED_BY_STOP
					   : CAUSE_CANCELLED,
			"");
		return;
	}

	const struct field *field = ask_field_at(stops[verdict->status].field);
	enum key ceiling = values[field->ceiling].rule ? field->ceiling : KEY_MAX_TIMEOUT;
	uint64_t most = values[ceiling].number;
	if (verdict->status == STATUS_MEMORY_LIMIT)
		most = MIN(most, job->session ? session_most_bytes(job->session, &job->permit)
					      : job->permit.memory_quota);
	because(&verdict->cause, stops[verdict->status].cause, field->name,
		DECIMAL(job->permit.limits[field - ask_fields]), DECIMAL(most),
		DECIMAL(field->unit));
	/* A limit that the request chose for itself is bounded by the ceiling's line. */
	deny_limit(job, verdict, field->usual,
		   ask_count(&job->ask, field) ? ceiling : field->usual);
}

static void list_denials(const struct job *job, const struct note *end, bool out_of_tasks,
			 const struct proxy_tally *network, struct verdict *verdict)
{
	const struct {
		bool hit;
		enum key key;
	} limits[] = {
		{ out_of_tasks, KEY_TASKS },
		{ end->scratch_full, KEY_SCRATCH },
		{ job->cuts & CUT_OUTPUT, KEY_MAX_OUTPUT },
		{ job->cuts & CUT_LINES, KEY_MAX_OUTPUT_LINES },
		{ job->cuts & CUT_STREAM, KEY_MAX_STREAM },
		{ job->cuts & CUT_FILE_COUNT, KEY_MAX_FILES },
		{ job->cuts & CUT_FILE_BYTES, KEY_MAX_FILES_SIZE },
		{ job->cuts & CUT_PATCH, KEY_MAX_PATCH },
		{ network->out_of_connections, KEY_NETWORK_CONNECTIONS },
		{ network->out_of_bytes, KEY_NETWORK_BYTES },
	};

	for (size_t i = 0; i < COUNT(limits); i++)
		if (limits[i].hit)
			deny_limit(job, verdict, limits[i].key, limits[i].key);
	for (size_t i = 0; i < MAX_TALLIED_HOSTS && *network->refused[i]; i++)
		deny(verdict, "host", network->refused[i],
		     job->permit.profile->values[KEY_ALLOW_HOSTS].rule);
	for (int call = 0; call < MAX_CALL_NUMBER && verdict->denial_count < MAX_DENIALS; call++) {
		if (!isset(end->denied_calls, call))
			continue;
		auto_free char *name = calls_name(call);
		if (name)
			deny(verdict, "syscall", name,
			     filter_rule_for(job->permit.policy, job->permit.profile->filter,
					     call));
	}
}

static void judge(const struct job *job, int wait_status, const struct cgroup_usage *usage,
		  struct verdict *verdict)
{
	if (verdict->status == STATUS_TIMEOUT && job->cause.type == CAUSE_OVERLOADED) {
		verdict->cause = job->cause;
		verdict->fault = FAULT_OVERLOAD;
		verdict->exit_code = 124;
		deny_limit(job, verdict, KEY_TIMEOUT_STRETCH, KEY_TIMEOUT_STRETCH);
	} else if (usage->killed && !usage->out_of_memory &&
		   verdict->status != STATUS_MEMORY_LIMIT) {
		because(&verdict->cause, CAUSE_MACHINE_OUT_OF_MEMORY, "");
		verdict->fault = FAULT_OVERLOAD;
		verdict->status = STATUS_ERROR;
		verdict->exit_code = EXIT_CODE_OF_FAULT;
	} else if (verdict->status != STATUS_OK) {
		explain_stop(job, verdict);
	} else if (job->cause.type) {
		verdict->cause = job->cause;
		verdict->fault =
			job->cause.type < CAUSE_LOST_TO_RESTART ? FAULT_INTERNAL : NO_FAULT;
		verdict->status = STATUS_ERROR;
		verdict->exit_code = verdict->fault ? EXIT_CODE_OF_FAULT : 1;
	} else if (WIFSIGNALED(wait_status)) {
		verdict->status = STATUS_SIGNAL;
		verdict->exit_code = 128 + WTERMSIG(wait_status);
	} else {
		verdict->exit_code = WEXITSTATUS(wait_status);
		verdict->status = verdict->exit_code ? STATUS_ERROR : STATUS_OK;
	}
}

void verdict_reach(const struct job *job, const struct proxy_tally *network,
		   struct verdict *verdict)
{
	const struct session *session = session_find(job->peer->identity.uid, job->ask.session);
	uint64_t end_us = job->ended_us ?: now_us(), started_us = job->started_us ?: end_us;
	struct cgroup_usage usage = { 0 };
	struct note end = { 0 };

	verdict->run = job->ask.run;
	FORMAT(verdict->language, "%s", job->ask.language);
	FORMAT(verdict->tier, "%s", job->ask.tier);
	if (job->stage >= JOB_CLAIMED) {
		end = job->sandbox->end;
		usage = sandbox_usage(job->sandbox);
		verdict->cpu_us = sandbox_cpu_us(job->sandbox);
		verdict->memory_peak_bytes = usage.memory_peak_bytes;
	}
	/* Init's clock is nearer to the run; ours bounds it. */
	verdict->duration_us = end.type == NOTE_ENDED ? MIN(end.duration_us, end_us - job->asked_us)
						      : end_us - started_us;
	verdict->cpu_wait_us = MIN(meter_waited_us(&job->meter), verdict->duration_us);
	verdict->queue_us = started_us - job->asked_us;
	verdict->status = usage.out_of_memory ? STATUS_MEMORY_LIMIT : job->stopped_for;
	if ((verdict->status == STATUS_MEMORY_LIMIT || usage.killed) && job->sandbox &&
	    !(job->permit.recover && end.goes_on))
		sandbox_kill(job->sandbox);
	judge(job, end.value, &usage, verdict);
	list_denials(job, &end, usage.tasks_refused, network, verdict);

	/* A call that was cancelled in the queue has changed nothing. */
	if (!session || session->lost ||
	    (job->session && !sandbox_can_go_on(job->session->sandbox)))
		verdict->session = job->permit.session ? SESSION_LOST : NO_SESSION;
	else if (end.rolled_back)
		verdict->session = SESSION_ROLLED_BACK;
	else
		verdict->session = session->calls ? SESSION_KEPT : SESSION_NEW;
}
