#include "monitor/queue.h"

#include "monitor/prepared.h"
#include "wire/facts.h"

/* Unless policy sets the slots, they only bound our ids and descriptors. */
#define SLOTS_PER_CPU 128
#define MOST_SLOTS 2048
#define USUAL_SLOTS_PER_CPU 4

/* If every run woke at once, each core should have no more than this many to serve. */
#define OVERBOOKING 3
/* How long a run must have lasted before it no longer counts towards that. */
#define TRIAL_US 2000000
/* After runs that used this many thousandths of their limit, it is half the limit, up to that. */
#define HUNGRY 30
#define LONGEST_TRIAL_US 10000000
/* A run that ends within this much CPU time spends most of its life between processes. */
#define BRIEF_US 10000

static TAILQ_HEAD(, lane) lanes = TAILQ_HEAD_INITIALIZER(lanes);
static struct load now;
static job_listener *listener;

const struct load *const load = &now;

/* Sizes everything from the machine and the current policy. */
static void configure(void)
{
	uint64_t cpus = monitor.cpu_thousandths = cgroups_cpu_thousandths();
	uint64_t cores = howmany(cpus, 1000), per_cpu = daemon_limit(KEY_SLOTS_PER_CPU);
	uint64_t machine_bytes = cgroups_memory_bytes();

	now.slots =
		per_cpu ? howmany(cores * per_cpu, 1000) : MIN(cores * SLOTS_PER_CPU, MOST_SLOTS);
	now.usual_slots = per_cpu ? now.slots : cores * USUAL_SLOTS_PER_CPU;
	now.queue_limit = now.usual_slots * daemon_limit(KEY_QUEUE_PER_SLOT);
	now.memory_bytes =
		MAX(machine_bytes / MIB * daemon_limit(KEY_MEMORY_PERCENT) / 100, 1) * MIB;

	/* Fronts, templates, inits and parked sandboxes reserve nothing, and get this on top. */
	int r = cgroups_cap_memory(
		MIN(now.memory_bytes + MAX(now.memory_bytes / 6, 256 * MIB), machine_bytes));
	if (r < 0)
		log_line("cap the memory of all runs: %s; the old cap stays", strerror(-r));
}

void lane_open(struct lane *lane, uid_t uid)
{
	*lane = (struct lane){ .uid = uid };
	TAILQ_INIT(&lane->queued);
	TAILQ_INIT(&lane->admitted);
	TAILQ_INSERT_TAIL(&lanes, lane, link);
}

void lane_close(struct lane *lane)
{
	TAILQ_REMOVE(&lanes, lane, link);
}

void lane_unblock(struct lane *lane)
{
	lane->passed = NULL;
}

static struct holding holding_of(const struct job *job)
{
	const struct lane *lane = job->lane;

	if (!job->admitted)
		return (struct holding){ .queued = 1 };

	/* A session sets its own memory aside. */
	uint64_t bytes = job->permit.session ? 0 : permit_limit(&job->permit, memory_mb);
	/* Only its files are left. */
	if (job->stage == JOB_ENDED)
		return (struct holding){ .admitted = 1,
					 .memory_bytes =
						 MIN(bytes, job->sandbox->end.scratch_bytes) };

	struct holding held = { .admitted = 1, .running = 1, .memory_bytes = bytes };
	if (job->mount_hangs)
		return held;

	uint64_t half_us = MIN(permit_limit(&job->permit, timeout_ms) * 500, LONGEST_TRIAL_US);
	uint64_t trial_us = MAX(lane->appetite >= HUNGRY ? half_us : 0, TRIAL_US);
	held.unproven = !job->meter.threads || now_us() - job->started_us < trial_us;
	if (job->meter.threads)
		held.cpu_thousandths = MIN(job->meter.runnable * 1000,
					   job->permit.profile->values[KEY_CPUS].number);
	else
		held.cpu_thousandths = lane->brief ? 1000 / OVERBOOKING + 1 : 1000;
	held.busy = held.cpu_thousandths > 0;
	return held;
}

static void replace(struct holding *sum, const struct holding *old, const struct holding *new)
{
#define REPLACE(member) sum->member += new->member - old->member
	REPLACE(queued), REPLACE(admitted), REPLACE(running), REPLACE(busy), REPLACE(unproven);
	REPLACE(cpu_thousandths), REPLACE(memory_bytes);
}

static void hold(struct job *job, struct holding held)
{
	struct lane *lane = job->lane;

	now.busy_lanes -= lane->held.busy > 0;
	replace(&lane->held, &job->held, &held);
	replace(&now.held, &job->held, &held);
	now.busy_lanes += lane->held.busy > 0;
	job->held = held;
}

static struct job_list *list_of(const struct job *job)
{
	return job->admitted ? &job->lane->admitted : &job->lane->queued;
}

static void take_out(struct job *job)
{
	if (job->session)
		lane_unblock(job->lane);
	else if (job->lane->passed == job)
		job->lane->passed = TAILQ_PREV(job, job_list, link);
	TAILQ_REMOVE(list_of(job), job, link);
}

static void put_first(struct job *job, bool admitted)
{
	take_out(job);
	job->admitted = admitted;
	TAILQ_INSERT_HEAD(list_of(job), job, link);
	hold(job, holding_of(job));
}

/* One hungry run is believed at once, and a light one by halves. */
static void learn(struct lane *lane, const struct job *job, const struct verdict *verdict)
{
	uint64_t appetite = verdict->cpu_us / permit_limit(&job->permit, timeout_ms);

	lane->appetite = MAX(appetite, lane->appetite / 2);
	lane->brief = verdict->cpu_us < BRIEF_US;
	lane->ended = MIN(lane->ended + 1, 10);
}

static const struct job *waiting_for(const struct lane *lane, const char *session)
{
	FOR_EACH_SAFE(job, &lane->queued, link)
		if (same(job->ask.session, session))
			return job;
	return NULL;
}

static void hear(struct job *job, struct tell *tell, struct fds *fds)
{
	if (!tell || tell->type == TELL_START) {
		if (tell)
			listener(job, tell, fds);
		hold(job, holding_of(job));
		/* While callers compete, each one's runs together weigh as much as another's. */
		uint64_t among = now.busy_lanes > 1 ? MAX(job->lane->held.busy, 1) : 1;
		sandbox_weigh(job->sandbox, (unsigned)MAX(100 / among, 1));
		return;
	}
	take_out(job);
	hold(job, (struct holding){ 0 });
	if (tell->type == TELL_VERDICT && job->started_us)
		learn(job->lane, job, &tell->verdict);
	/* A caller who has not read of its session's loss hears of it with the next call. */
	bool told = tell->type == TELL_VERDICT && tell->verdict.session == SESSION_LOST &&
		    !job->peer->gone;
	bool closed = job->session && job->session->lost == CAUSE_LOST_TO_CLOSE;
	bool heard = (told || closed) && !waiting_for(job->lane, job->ask.session);
	listener(job, tell, fds);
	job_free(job, heard);
}

void queue_open(job_listener *given)
{
	listener = given;
	configure();
	jobs_open(hear);
}

static int check_room(const struct job *job, bool late, struct cause *why)
{
	size_t own = job->lane->held.queued - 1;

	if (late)
		return because(why, CAUSE_STOPPING, "");
	/* However full the others have made it, everyone gets a place. */
	bool full = own && (own >= now.queue_limit / 2 || now.held.queued > now.queue_limit);

	/* A front that keeps to its outlines never meets the second bound. */
	if (full && (!job->ask.follows || own >= now.queue_limit + 4 * now.slots))
		return because(why, CAUSE_QUEUE_FULL, DECIMAL(own));
	return 0;
}

static void outline(struct job *job)
{
	job_outline(job, now.usual_slots, now.queue_limit / 2 + now.slots);
}

void queue_submit(struct lane *lane, struct job *job, bool late)
{
	const char *name = job->ask.session;
	const struct session *session = session_find(lane->uid, name);
	const struct job *opening = *name && !session ? waiting_for(lane, name) : NULL;
	struct cause why;

	if (opening || (session && !session->lost))
		ask_inherit(&job->ask, opening ? &opening->ask : &session->ask);
	job->lane = lane;
	TAILQ_INSERT_TAIL(&lane->queued, job, link);
	hold(job, holding_of(job));
	if (job->ask.urgent) {
		put_first(job, false);
		lane_unblock(lane);
	}
	if (job_check(job, now.memory_bytes, &why) < 0 || check_room(job, late, &why) < 0)
		job_refuse(job, &why);
	else
		outline(job);
}

/* What it would add to the memory that is set aside. */
static uint64_t bytes_wanted(const struct job *job, const struct session *session)
{
	return session ? MAX(permit_limit(&session->permit, memory_mb), job->ask.memory_mb * MIB) -
				 session->reserved_bytes
		       : permit_limit(&job->permit, memory_mb);
}

/* A quota counts each session at its limit. */
static uint64_t quota_left_by_sessions(const struct job *job)
{
	uint64_t quota = job->permit.memory_quota;

	return job->permit.has_quota ? quota - MIN(quota, sessions_bytes_of(job->lane->uid))
				     : quota;
}

/* Waiting would not help, as a session keeps its memory. A default limit gives way if it can. */
static int fit_beside_sessions(struct job *job, struct cause *why)
{
	uint64_t left = quota_left_by_sessions(job);

	if (job->permit.session || permit_limit(&job->permit, memory_mb) <= left)
		return 0;
	if (job->ask.memory_mb || left == 0)
		return because(why, CAUSE_SESSIONS_HOLD_QUOTA, DECIMAL(left));
	permit_limit(&job->permit, memory_mb) = left;
	return 0;
}

/* About one busy run for each core; and beyond that, each of the `rivals` up to its share. */
static bool has_processor(const struct lane *lane, size_t rivals)
{
	uint64_t cpus = monitor.cpu_thousandths;
	uint64_t risk = MIN(MAX(lane->appetite * OVERBOOKING, 1000U >> lane->ended), 1000);

	if (lane->held.unproven * risk >= cpus * OVERBOOKING / rivals)
		return false;
	if (now.held.cpu_thousandths < cpus)
		return true;
	return lane->held.cpu_thousandths < cpus / rivals &&
	       (lane->held.busy || now.busy_lanes < MAX(cpus * OVERBOOKING / 1000, 2));
}

static struct job *next_of(struct lane *lane, size_t rivals)
{
	const struct holding *held = &lane->held;

	/* The last slot is for a caller who has none. */
	if (!held->queued || now.held.running + (held->running > 0) >= now.slots ||
	    !has_processor(lane, rivals))
		return NULL;
	struct job *job =
		lane->passed ? TAILQ_NEXT(lane->passed, link) : TAILQ_FIRST(&lane->queued);

	for (; job; lane->passed = job, job = TAILQ_NEXT(job, link)) {
		const struct session *session = session_find(lane->uid, job->ask.session);

		/* These send no reply, and the front may need their ends to make room for one. */
		bool silent = job->ask.step == STEP_COMPILE || job->ask.isolated;
		if ((job->peer->stalled && !silent) || (session && session->busy) ||
		    !job_is_provided_for(job))
			continue;
		uint64_t bytes = held->memory_bytes + (session ? 0 : bytes_wanted(job, NULL));
		bool fits = held->admitted == 0 ||
			    (held->running < job->permit.run_quota &&
			     (!job->permit.has_quota || bytes <= quota_left_by_sessions(job)));
		return fits ? job : NULL;
	}
	return NULL;
}

/* The caller with the fewest jobs goes next; among equals, the one who has waited longest. */
static struct job *next_job(void)
{
	struct job *chosen = NULL;
	size_t rivals = 0;

	FOR_EACH_SAFE(lane, &lanes, link)
		rivals += lane->held.busy || lane->held.queued;
	FOR_EACH_SAFE(lane, &lanes, link) {
		const struct lane *best = chosen ? chosen->lane : NULL;

		if (!best || (lane->held.admitted == best->held.admitted
				      ? lane->turn < best->turn
				      : lane->held.admitted < best->held.admitted))
			chosen = next_of(lane, MAX(rivals, 1)) ?: chosen;
	}
	return chosen;
}

static bool has_memory(const struct job *job)
{
	uint64_t bytes = bytes_wanted(job, session_find(job->lane->uid, job->ask.session));
	uint64_t left = job->lane->held.admitted ? LEFT_FOR_OTHERS(now.memory_bytes) : 0;

	return (now.held.running == 0 && job->lane->held.admitted == 0) ||
	       now.held.memory_bytes + sessions_bytes() + bytes + left <= now.memory_bytes;
}

void queue_advance(void)
{
	static uint64_t turns, outcomes;
	struct cause why;

	if (outcomes != prepared_outcomes)
		FOR_EACH_SAFE(lane, &lanes, link)
			lane_unblock(lane);
	outcomes = prepared_outcomes;
	/* Nothing passes a job that waits for memory, or small ones could starve it. */
	for (struct job *job; now.held.queued && (job = next_job()) && has_memory(job);) {
		if (fit_beside_sessions(job, &why) < 0) {
			job_refuse(job, &why);
			continue;
		}
		put_first(job, true);
		job->lane->turn = ++turns;
		job_start(job, now.memory_bytes);
	}
}

void queue_recheck(void)
{
	struct cause why;

	configure();
	FOR_EACH_SAFE(lane, &lanes, link) {
		lane_unblock(lane);
		FOR_EACH_SAFE(job, &lane->admitted, link)
			if (job->stage == JOB_PREPARING)
				put_first(job, false);
		FOR_EACH_SAFE(job, &lane->queued, link)
			if (job_check(job, now.memory_bytes, &why) < 0)
				job_refuse(job, &why);
			else
				outline(job);
	}
	sessions_recheck(now.memory_bytes);
}

bool queue_cancel(uint64_t run, uid_t *uid)
{
	uid_t asker = *uid;
	bool found = false;

	FOR_EACH_SAFE(lane, &lanes, link)
		for (int i = 0; i < 2 && (asker == 0 || asker == lane->uid); i++)
			FOR_EACH_SAFE(job, i ? &lane->admitted : &lane->queued, link) {
				if (job->ask.run != run)
					continue;
				*uid = lane->uid;
				found |= job_revoke(job, asker != lane->uid);
			}
	return found;
}

static void add_jobs(struct buffer *facts, const struct job_list *jobs)
{
	FOR_EACH_SAFE(job, jobs, link) {
		enum run_stage stage = !job->admitted             ? RUN_QUEUED
				       : job->stage < JOB_RUNNING ? RUN_STARTING
								  : RUN_RUNNING;

		row_add(facts, FACT_RUN, DECIMAL(job->lane->uid), DECIMAL(job->peer->pid),
			job->ask.language, job->ask.tier, DECIMAL(stage),
			DECIMAL(now_us() - job->asked_us), DECIMAL(job->ask.run), job->ask.session);
	}
}

void queue_add_facts(struct buffer *facts, uid_t uid)
{
	FOR_EACH_SAFE(lane, &lanes, link) {
		if (uid == 0 || uid == lane->uid) {
			add_jobs(facts, &lane->admitted);
			add_jobs(facts, &lane->queued);
		}
	}
}
