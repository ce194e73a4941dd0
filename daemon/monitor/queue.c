#include "monitor/queue.h"

#include <sched.h>

#include "wire/facts.h"

static TAILQ_HEAD(, lane) lanes = TAILQ_HEAD_INITIALIZER(lanes);
static struct load now;
static job_listener *listener;

const struct load *const load = &now;

/* Sizes the slots and the queue from the machine and the current policy. */
static void configure(void)
{
	cpu_set_t cpus;
	int count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;

	now.slots = howmany((uint64_t)count * daemon_limit(KEY_SLOTS_PER_CPU), 1000);
	now.limit = now.slots * daemon_limit(KEY_QUEUE_PER_SLOT);
	now.memory_bytes =
		MAX(cgroups_memory_bytes() / MIB * daemon_limit(KEY_MEMORY_PERCENT) / 100, 1) * MIB;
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

/* Counts a job into its list, with a `change` of 1, or out of it, with -1. */
static void count(struct job *job, int change)
{
	/* A session's memory is set aside for its whole life, not call by call. */
	uint64_t bytes = job->permit.session ? 0 : permit_limit(&job->permit, memory_mb);

	*(job->admitted ? &job->lane->admitted_count : &job->lane->queued_count) += change;
	*(job->admitted ? &now.running : &now.waiting) += change;
	job->lane->admitted_bytes += job->admitted ? change * bytes : 0;
	now.running_bytes += job->admitted ? change * bytes : 0;
}

static void take_out(struct job *job)
{
	TAILQ_REMOVE(job->admitted ? &job->lane->admitted : &job->lane->queued, job, link);
	count(job, -1);
}

static void put_first(struct job *job, bool admitted)
{
	take_out(job);
	job->admitted = admitted;
	TAILQ_INSERT_HEAD(admitted ? &job->lane->admitted : &job->lane->queued, job, link);
	count(job, 1);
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
	if (tell->type == TELL_START) {
		listener(job, tell, fds);
		return;
	}
	take_out(job);
	/* A caller who has not read of its session's loss hears of it with the next call. */
	bool heard = tell->type == TELL_VERDICT && tell->verdict.session == SESSION_LOST &&
		     !job->peer->gone && !waiting_for(job->lane, job->ask.session);
	listener(job, tell, fds);
	job_free(job, heard);
}

void queue_open(job_listener *given)
{
	listener = given;
	configure();
	jobs_open(hear);
}

static int check_room(const struct lane *lane, bool late, struct cause *why)
{
	size_t own = lane->queued_count - 1;

	if (late)
		return because(why, CAUSE_STOPPING, "");
	/* However full the others have made it, everyone gets a place. */
	if (own && (own >= now.limit / 2 || now.waiting > now.limit))
		return because(why, CAUSE_QUEUE_FULL, DECIMAL(own));
	return 0;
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
	count(job, 1);
	if (job_check(job, now.memory_bytes, &why) < 0 || check_room(lane, late, &why) < 0)
		job_refuse(job, &why);
}

/* What it would add to the memory that is set aside. */
static uint64_t bytes_wanted(const struct job *job)
{
	return session_find(job->lane->uid, job->ask.session)
		       ? 0
		       : permit_limit(&job->permit, memory_mb);
}

static uint64_t quota_left_by_sessions(const struct job *job)
{
	uint64_t quota = job->permit.memory_quota;

	return quota - MIN(quota, sessions_bytes_of(job->lane->uid));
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

static struct job *next_of(const struct lane *lane)
{
	FOR_EACH_SAFE(job, &lane->queued, link) {
		const struct session *session = session_find(lane->uid, job->ask.session);

		if (job->peer->stalled || (session && session->busy))
			continue;
		bool fits =
			lane->admitted_count == 0 ||
			(lane->admitted_count < job->permit.run_quota &&
			 lane->admitted_bytes + bytes_wanted(job) <= quota_left_by_sessions(job));
		return fits ? job : NULL;
	}
	return NULL;
}

/* The caller with the fewest jobs goes next; among equals, the one who has waited longest. */
static struct job *next_job(void)
{
	struct job *chosen = NULL;

	FOR_EACH_SAFE(lane, &lanes, link) {
		const struct lane *best = chosen ? chosen->lane : NULL;

		if (!best || (lane->admitted_count == best->admitted_count
				      ? lane->turn < best->turn
				      : lane->admitted_count < best->admitted_count))
			chosen = next_of(lane) ?: chosen;
	}
	return chosen;
}

void queue_advance(void)
{
	static uint64_t turns;
	struct cause why;

	/* Nothing passes a job that waits for memory, or small ones could starve it. */
	for (struct job *job;
	     now.waiting && now.running < now.slots && (job = next_job()) &&
	     (now.running == 0 ||
	      now.running_bytes + sessions_bytes() + bytes_wanted(job) <= now.memory_bytes);) {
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
		FOR_EACH_SAFE(job, &lane->admitted, link)
			if (job->stage == JOB_PREPARING)
				put_first(job, false);
		FOR_EACH_SAFE(job, &lane->queued, link)
			if (job_check(job, now.memory_bytes, &why) < 0)
				job_refuse(job, &why);
	}
	sessions_recheck(now.memory_bytes);
}

static void add_jobs(struct buffer *facts, const struct job_list *jobs)
{
	FOR_EACH_SAFE(job, jobs, link) {
		enum run_stage stage = !job->admitted             ? RUN_QUEUED
				       : job->stage < JOB_RUNNING ? RUN_STARTING
								  : RUN_RUNNING;

		row_add(facts, FACT_RUN, DECIMAL(job->lane->uid), DECIMAL(job->peer->pid),
			job->ask.language, job->ask.tier, DECIMAL(stage),
			DECIMAL(now_us() - job->asked_us));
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
