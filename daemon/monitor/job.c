#include "monitor/job.h"

#include "host/lookup.h"
#include "monitor/audit.h"
#include "monitor/prepared.h"
#include "monitor/verdict.h"

/* The meter is read soon, to see whether the run sleeps, and then less and less often. */
#define FIRST_READING_US 10000
#define RAREST_READING_US 250000
/* In thousandths, for a policy that does not say. */
#define USUAL_STRETCH 4000

static job_listener *listener;

struct job *job_new(struct peer *peer, const struct ask *ask)
{
	static uint64_t last_run;
	struct job *job = must(malloc(sizeof(*job)));

	*job = (struct job){ .peer = peer, .ask = *ask, .asked_us = now_us() };
	/* A request's steps share a number. It gives no right, so the front may say which. */
	if (!ask->run || ask->run > last_run)
		job->ask.run = ++last_run;
	return job;
}

static void give_up_sandbox(struct job *job, bool heard)
{
	struct sandbox *sandbox = job->sandbox;

	unwatch(&job->timeout);
	unwatch(&job->cpu_check);
	if (!sandbox)
		return;
	sandbox->job = NULL;
	if (job->session) {
		session_leave(job->session, job->started_us, heard);
	} else {
		pool_refill_soon(&job->permit);
		sandbox_free(sandbox);
	}
	job->sandbox = NULL;
	job->session = NULL;
}

void job_free(struct job *job, bool heard)
{
	give_up_sandbox(job, heard);
	meter_stop(&job->meter);
	policy_unref(job->permit.policy);
	free(job);
}

int job_check(struct job *job, uint64_t machine_bytes, struct cause *why)
{
	give_up_sandbox(job, false);
	job->stage = JOB_WAITING;
	job->mount_hangs = false;
	policy_unref(job->permit.policy);
	lookup_name(monitor.policy, &job->peer->identity);
	TRY(permit_check(policy_ref(monitor.policy), &job->peer->identity, &job->ask, machine_bytes,
			 &job->permit, why));
	/* The record has the main names. */
	FORMAT(job->ask.language, "%s", job->permit.language->name);
	FORMAT(job->ask.tier, "%s", job->permit.profile->tier->name);
	return 0;
}

/* `errors_fd` is the runtime's stderr, or -1. */
static void refuse(struct job *job, const struct cause *why, int errors_fd)
{
	struct tell tell = tell_of(TELL_REFUSAL);

	tell.cause = *why;
	log_cause(why);
	audit_refusal(job->peer, &job->ask, why);
	listener(job, &tell, &(struct fds){ errors_fd >= 0, { errors_fd } });
}

void job_refuse(struct job *job, const struct cause *why)
{
	refuse(job, why, -1);
}

bool job_is_provided_for(const struct job *job)
{
	const struct profile *preparer = job->permit.profile->preparer;
	const struct prepared *prepared = preparer ? prepared_get(preparer) : NULL;

	return !prepared || !prepared->sandbox || prepared->sandbox->state != BUILDING;
}

void job_outline(struct job *job, uint64_t most_queued, uint64_t most_requests)
{
	const struct profile *profile = job->permit.profile, *compiler = profile->compiler;
	bool compiled = profile->values[KEY_COMPILE].count && !job->permit.session;
	struct tell tell = tell_of(TELL_OUTLINE);
	struct outline *outline = &tell.outline;

	if (job->ask.step != STEP_OUTLINE && (job->ask.step != STEP_WHOLE || !compiled))
		return;
	struct cause why;
	if (!(compiled && prepared_find(compiler->preparer)) &&
	    pool_check_runtime(&job->permit, &why) < 0) {
		job_refuse(job, &why);
		return;
	}
	FORMAT(outline->language, "%s", job->ask.language);
	FORMAT(outline->tier, "%s", job->ask.tier);
	outline->run = job->ask.run;
	outline->compiled = compiled;
	outline->parsed = compiler && !compiled;
	outline->generation = monitor.reloads << RELOADS_SHIFT |
			      (compiled ? prepared_get(compiler->preparer)->number : 0);
	outline->max_files_size = profile->values[KEY_MAX_FILES_SIZE].number;
	outline->most_queued = most_queued;
	outline->most_requests = most_requests;
	listener(job, &tell, NULL);
}

static void conclude(struct job *job)
{
	struct tell tell = tell_of(TELL_VERDICT);
	struct proxy_tally network;
	bool had_network =
		proxy_read_tally(job->sandbox ? &job->sandbox->proxy : &NO_PROXY, &network);

	if (job->cuts & CUT_SHORT && job->stopped_for == STATUS_OK && !job->cause.type) {
		step_failed(&job->cause, "send back the run's files and report", -EPIPE);
		log_cause(&job->cause);
	}
	verdict_reach(job, &network, &tell.verdict);
	audit_run(job->peer, &job->ask, &tell.verdict, had_network ? &network : NULL);
	listener(job, &tell, NULL);
}

/* ---- Stopping ---- */

static bool may_yet_stop(const struct job *job)
{
	return job->stopped_for == STATUS_OK && !job->cause.type && job->stage != JOB_ENDED;
}

void job_kill(struct job *job, enum status reason)
{
	if (may_yet_stop(job))
		job->stopped_for = reason;
	if (job->stage < JOB_CLAIMED)
		conclude(job);
	else
		sandbox_kill(job->sandbox);
}

static int on_abort_ignored(sd_event_source *source UNUSED, uint64_t us UNUSED, void *job)
{
	job_kill(job, STATUS_CANCELLED);
	return 0;
}

/* Ends a job that cannot be asked to stop. With `recover`, its session may outlive that. */
static void force(struct job *job, enum status reason)
{
	if (job->permit.recover && (job->aborted || job->stage == JOB_ENDED))
		return;
	if (!job->permit.recover || sandbox_command(job->sandbox, COMMAND_ABORT) < 0) {
		job_kill(job, reason);
		return;
	}
	job->aborted = true;
	job->stopped_for = may_yet_stop(job) ? reason : job->stopped_for;
	set_timer(&job->timeout, job->permit.profile->values[KEY_START_TIMEOUT].number * 1000,
		  on_abort_ignored, job);
}

static int on_interrupt_ignored(sd_event_source *source UNUSED, uint64_t us UNUSED, void *job)
{
	force(job, STATUS_CANCELLED);
	return 0;
}

/* A session's call is asked to stop, so that its state may be kept. */
static void stop(struct job *job, enum status reason)
{
	if (!may_yet_stop(job))
		return;
	if (!job->session || job->stage < JOB_CLAIMED ||
	    sandbox_command(job->sandbox, COMMAND_INTERRUPT) < 0) {
		job_kill(job, reason);
		return;
	}
	job->stopped_for = reason;
	set_timer(&job->timeout, job->permit.profile->values[KEY_INTERRUPT_TIMEOUT].number * 1000,
		  on_interrupt_ignored, job);
}

void job_cancel(struct job *job)
{
	stop(job, STATUS_CANCELLED);
}

bool job_revoke(struct job *job, bool by_root)
{
	/* A session would be lost for nothing, unless its results wait for a reader. */
	if (job->stage == JOB_ENDED && job->session && !job->peer->stalled)
		return false;
	job->by_root = by_root;
	if (job->stage != JOB_ENDED) {
		job_cancel(job);
		return true;
	}
	job->stopped_for = STATUS_CANCELLED;
	sandbox_kill(job->sandbox);
	conclude(job);
	return true;
}

void job_hear_finished(struct job *job, uint32_t cuts)
{
	job->front_finished = true;
	job->cuts = cuts;
	if (job->stage == JOB_ENDED)
		conclude(job);
}

void job_abandon(struct job *job, bool gently)
{
	job->front_finished = true;
	if (gently && job->session && (job->stage == JOB_CLAIMED || job->stage == JOB_RUNNING)) {
		stop(job, STATUS_CANCELLED);
		return;
	}
	if (may_yet_stop(job))
		job->stopped_for = STATUS_CANCELLED;
	conclude(job);
}

/* ---- Clocks ---- */

/* The limit counts the time that the run would have taken alone, within a stretch of it. */
static int on_clock(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct job *job = context;
	const struct value *values = job->permit.profile->values;
	uint64_t limit_ms = permit_limit(&job->permit, timeout_ms), limit_us = limit_ms * 1000;
	uint64_t longest_us = limit_ms * (values[KEY_TIMEOUT_STRETCH].number ?: USUAL_STRETCH);
	uint64_t age_us = now_us() - job->started_us;
	id_t id = job->sandbox->ids.run_id;

	if (age_us >= limit_us || !meter_skip_if_still(&job->meter, id))
		meter_read(&job->meter, id, MIN(values[KEY_CPUS].number, monitor.cpu_thousandths));
	uint64_t due_us = limit_us + meter_waited_us(&job->meter);
	uint64_t end_us = MIN(due_us, longest_us);
	uint64_t pause_us = MAX(MIN(MAX(age_us / 8, FIRST_READING_US), RAREST_READING_US),
				meter_pause_us(&job->meter));

	/* v2 says nothing when it kills one process of several. */
	if (job->permit.recover && sandbox_usage(job->sandbox).out_of_memory) {
		force(job, STATUS_MEMORY_LIMIT);
	} else if (age_us < end_us) {
		set_timer(&job->timeout, MAX(MIN(end_us - age_us, pause_us), 1000), on_clock, job);
	} else if (may_yet_stop(job)) {
		stop(job, STATUS_TIMEOUT);
		if (due_us > age_us + limit_us / 20)
			because(&job->cause, CAUSE_OVERLOADED, DECIMAL(limit_ms),
				DECIMAL(longest_us / 1000));
	}
	listener(job, NULL, NULL);
	return 0;
}

/* Looks again before the run could have used up what is left. */
static int on_cpu_check(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct job *job = context;
	uint64_t used_us = sandbox_cpu_us(job->sandbox);
	uint64_t limit_us = permit_limit(&job->permit, cpu_limit_ms) * 1000;
	uint64_t cpus = howmany(job->permit.profile->values[KEY_CPUS].number, 1000);

	if (used_us >= limit_us)
		stop(job, STATUS_CPU_LIMIT);
	else
		set_timer(&job->cpu_check, (limit_us - used_us) / (2 * cpus) + 1000, on_cpu_check,
			  job);
	return 0;
}

static void start_clocks(struct job *job)
{
	job->stage = JOB_RUNNING;
	job->started_us = now_us();
	if (!may_yet_stop(job))
		return;
	meter_start(&job->meter, job->sandbox->cpu_before_us);
	set_timer(&job->timeout,
		  MIN(permit_limit(&job->permit, timeout_ms) * 1000, FIRST_READING_US), on_clock,
		  job);
	if (permit_limit(&job->permit, cpu_limit_ms))
		on_cpu_check(NULL, 0, job);
}

static void stop_clocks(struct job *job, bool wait_for_front)
{
	job->stage = JOB_ENDED;
	job->ended_us = job->ended_us ?: now_us();
	meter_stop(&job->meter);
	unwatch(&job->timeout);
	unwatch(&job->cpu_check);
	if (job->front_finished || !wait_for_front)
		conclude(job);
	else
		listener(job, NULL, NULL);
}

/* ---- Starting ---- */

static void prepare(struct job *job);

/* Its sandbox failed before the code could start. */
static void start_failed(struct job *job, const struct cause *why, bool may_retry)
{
	struct sandbox *sandbox = job->sandbox;
	struct cause missing;

	if (job->session && job->session->calls) {
		log_cause(why);
		because(&job->cause,
			why->type == CAUSE_LOST_TO_REPLACEMENT ? why->type : CAUSE_LOST_TO_RUNTIME,
			job->ask.session);
		conclude(job);
	} else if (may_retry && !job->session && !job->retried) {
		log_cause(why);
		give_up_sandbox(job, false);
		job->retried = true;
		prepare(job);
	} else if (!sandbox->was_ready && pool_check_runtime(&job->permit, &missing) < 0) {
		job_refuse(job, &missing);
	} else {
		bool may_say_more = why->type == CAUSE_RUNTIME_DIED && !sandbox->was_ready;

		refuse(job, why, may_say_more ? take_fd(&sandbox->stdio.fd[STDERR_FILENO]) : -1);
	}
}

static void claim(struct job *job)
{
	struct tell tell = tell_of(TELL_START);
	auto_fds struct fds outside = { 0 };
	struct cause why;

	unwatch(&job->timeout);
	job->mount_hangs = false;
	int r = sandbox_claim(job->sandbox, &job->permit,
			      job->ask.file_bytes + job->ask.program_bytes, &outside);

	if (r == -EBUSY) {
		job_kill(job, STATUS_MEMORY_LIMIT);
	} else if (r == -EPIPE) {
		/* Its last note, or its silence, is still to be heard. */
	} else if (r < 0) {
		step_failed(&why, "claim a sandbox", r);
		job_refuse(job, &why);
	} else {
		permit_terms(&job->permit, &job->ask, &tell.terms);
		tell.terms.call = job->session ? job->session->calls + 1 : 0;
		tell.terms.background = job->sandbox->background;
		job->stage = JOB_CLAIMED;
		listener(job, &tell, &outside);
	}
}

static int on_slow_mount(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct job *job = context;

	job->mount_hangs = true;
	listener(job, NULL, NULL);
	return 0;
}

static void mount(struct job *job)
{
	const struct prepared *prepared = prepared_find(job->permit.profile->preparer);
	const struct sandbox *preparer = prepared ? prepared->sandbox : NULL;
	struct shares shares = {
		.caller = &job->peer->identity,
		.caller_namespace_fd = job->peer->namespace_fd,
		.caller_root_fd = job->peer->root_fd,
		.preparer_pidfd = preparer && preparer->state == PARKED ? preparer->init_pidfd : -1,
	};
	struct cause why;

	permit_shares(&job->permit, &job->ask, &shares.list);
	int r = shares.list.count ? sandbox_mount(job->sandbox, &shares) : 0;
	if (r < 0) {
		step_failed(&why, "start the mount helper", r);
		job_refuse(job, &why);
	} else if (shares.list.count) {
		set_timer(&job->timeout, RAREST_READING_US, on_slow_mount, job);
	} else {
		claim(job);
	}
}

static void prepare(struct job *job)
{
	struct sandbox *sandbox;
	struct cause why;

	if (job->session) {
		sandbox = job->session->sandbox;
	} else if (pool_take(&job->permit, job->retried, &sandbox, &why) < 0) {
		job_refuse(job, &why);
		return;
	}
	job->sandbox = sandbox;
	sandbox->job = job;
	if (sandbox->state != BUILDING)
		mount(job);
}

void job_start(struct job *job, uint64_t machine_bytes)
{
	struct prepared *prepared = prepared_find(job->permit.profile->preparer);
	struct cause why;

	if (prepared && prepared->failure.type) {
		refuse(job, &prepared->failure,
		       prepared->sandbox ? take_fd(&prepared->sandbox->stdio.fd[STDERR_FILENO])
					 : -1);
		return;
	}
	int r = job->permit.session ? session_enter(job->peer, &job->ask, &job->permit,
						    machine_bytes, &job->session, &why)
				    : 0;

	job->stage = JOB_PREPARING;
	if (r == -ESTALE) {
		job->cause = why;
		conclude(job);
	} else if (r < 0) {
		job_refuse(job, &why);
	} else {
		prepare(job);
	}
}

/* ---- News of its sandbox ---- */

/* Another may, if this one's template failed it, or if it died with no fault of the request's. */
static bool may_do_better(const struct job *job, enum sandbox_event event)
{
	if (job->stage != JOB_PREPARING)
		return false;
	return event == VANISHED ||
	       (job->sandbox->was_ready ? event == RUNNER_DIED : sandbox_is_forked(job->sandbox));
}

/*
 * Once a sandbox is claimed, only init's own word shows that the code never started. Without that
 * it may have, and so the caller gets a result and the record is whole.
 */
static void hear_failure(struct job *job, enum sandbox_event event, const struct cause *why)
{
	bool never_ran =
		job->stage < JOB_CLAIMED || (job->stage == JOB_CLAIMED && event < VANISHED);

	if (never_ran && event <= JOB_REJECTED) {
		job_refuse(job, why);
	} else if (never_ran && may_yet_stop(job)) {
		start_failed(job, why, may_do_better(job, event));
	} else {
		if (may_yet_stop(job)) {
			log_cause(why);
			job->cause = *why;
		}
		if (event == PROXY_ENDED && job->stage != JOB_ENDED)
			sandbox_kill(job->sandbox);
		else if (event != PROXY_ENDED)
			stop_clocks(job, event != OVERDUE);
	}
}

/* Its results wait in its sandbox for as long as its front has no room for them. */
static void wait_for_reader(struct job *job)
{
	uint64_t patience_us = job->permit.profile->values[KEY_START_TIMEOUT].number * 1000;

	if ((job->peer->stalled || now_us() - job->peer->resumed_us < patience_us) &&
	    !monitor.draining) {
		sandbox_linger(job->sandbox);
		return;
	}
	job->cuts |= CUT_SHORT;
	sandbox_kill(job->sandbox);
	conclude(job);
}

static void hear(struct sandbox *sandbox, enum sandbox_event event, const struct cause *why)
{
	struct job *job = sandbox->job;

	job->by_root |= event == SESSION_ENDED && job->session->lost == CAUSE_LOST_TO_ROOT;
	if (event == IS_READY)
		mount(job);
	else if (event == IS_MOUNTED)
		claim(job);
	else if (event == HAS_STARTED)
		start_clocks(job);
	else if (event == HAS_ENDED || event == HAS_PAUSED)
		stop_clocks(job, true);
	else if (event == OUT_OF_MEMORY)
		force(job, STATUS_MEMORY_LIMIT);
	else if (event == SESSION_ENDED)
		job_kill(job, STATUS_CANCELLED);
	else if (event == OVERDUE && sandbox->state != BROKEN)
		wait_for_reader(job);
	else
		hear_failure(job, event, why);
}

void jobs_open(job_listener *given)
{
	listener = given;
	sessions_open(hear);
}
