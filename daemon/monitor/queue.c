#include "monitor/queue.h"

#include <sched.h>

#include "base/units.h"
#include "monitor/session.h"
#include "sandbox/cgroup.h"

static size_t slots, limit, waiting, running;
static uint64_t memory_bytes, running_bytes, turns;

void queue_configure(void)
{
	cpu_set_t cpus;
	int count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;

	slots = howmany((uint64_t)count * daemon_limit(KEY_SLOTS_PER_CPU), 1000);
	limit = slots * daemon_limit(KEY_QUEUE_PER_SLOT);
	memory_bytes =
		MAX(cgroups_memory_bytes() / MIB * daemon_limit(KEY_MEMORY_PERCENT) / 100, 1) * MIB;
}

size_t queue_slots(void)
{
	return slots;
}

size_t queue_limit(void)
{
	return limit;
}

size_t queue_waiting(void)
{
	return waiting;
}

size_t queue_running(void)
{
	return running;
}

uint64_t queue_memory_bytes(void)
{
	return memory_bytes;
}

/* A session's memory is set aside for its whole life, not call by call. */
static uint64_t bytes_of(const struct run *run)
{
	return run->permit.session ? 0 : run->permit.memory_bytes;
}

static void enqueue(struct run *run, bool first)
{
	struct caller *caller = run->connection->caller;

	if (first)
		TAILQ_INSERT_HEAD(&caller->queued, run, link);
	else
		TAILQ_INSERT_TAIL(&caller->queued, run, link);
	run->state = RUN_QUEUED;
	caller->queued_count++;
	waiting++;
}

void queue_remove(struct run *run)
{
	struct caller *caller = run->connection->caller;

	if (run->state == RUN_QUEUED) {
		TAILQ_REMOVE(&caller->queued, run, link);
		caller->queued_count--;
		waiting--;
		return;
	}
	TAILQ_REMOVE(&caller->admitted, run, link);
	caller->admitted_count--;
	caller->admitted_bytes -= bytes_of(run);
	running--;
	running_bytes -= bytes_of(run);
}

static int check_room(const struct connection *connection, struct refusal *why)
{
	size_t own = connection->caller->queued_count;

	/* A caller who connected as the daemon was told to stop could not have known. */
	if (monitor.draining && connection->used)
		return refuse(why, BUSY, "the daemon is stopping; connect again");
	/* However full the others have made it, everyone gets a place. */
	if (own && (own >= limit / 2 || waiting >= limit))
		return refuse(why, BUSY,
			      "the queue is full, with %zu of your runs in it; try again", own);
	return 0;
}

void queue_submit(struct connection *connection, const struct ask *given)
{
	struct ask ask = *given;
	struct refusal why;
	struct permit permit;

	session_fill_in(connection->caller, &ask);
	if (permit_check(monitor.policy, &connection->peer, &ask, memory_bytes, &permit, &why) <
		    0 ||
	    check_room(connection, &why) < 0)
		caller_refuse(connection, &ask, &why, -1);
	else
		enqueue(run_new(connection, &ask, &permit), false);
}

/* What it would add to the memory that is set aside. */
static uint64_t bytes_wanted(const struct run *run)
{
	return session_is_open(run->connection->caller->uid, run->ask.session)
		       ? 0
		       : run->permit.memory_bytes;
}

static uint64_t quota_left_by_sessions(const struct run *run)
{
	uint64_t quota = run->permit.memory_quota;

	return quota - MIN(quota, sessions_bytes_of(run->connection->caller->uid));
}

/* Waiting would not help, as a session keeps its memory. A default limit gives way if it can. */
static int fit_beside_sessions(struct run *run, struct refusal *why)
{
	uint64_t left = quota_left_by_sessions(run);

	if (run->permit.session || run->permit.memory_bytes <= left)
		return 0;
	if (run->ask.memory_mb || left == 0)
		return refuse(why, FORBIDDEN,
			      "your sessions leave %s of your memory quota; close one",
			      size_text(left).text);
	run->permit.memory_bytes = left;
	return 0;
}

static struct run *next_of(const struct caller *caller)
{
	FOR_EACH_SAFE(run, &caller->queued, link) {
		if (run->connection->held || session_is_busy(caller->uid, run->ask.session))
			continue;
		bool fits =
			caller->admitted_count == 0 ||
			(caller->admitted_count < run->permit.run_quota &&
			 caller->admitted_bytes + bytes_wanted(run) <= quota_left_by_sessions(run));
		return fits ? run : NULL;
	}
	return NULL;
}

/* The caller with the fewest runs goes next; among equals, the one who has waited longest. */
static struct run *next_run(void)
{
	const struct caller *best = NULL;
	struct run *chosen = NULL;

	FOR_EACH_SAFE(caller, &callers, link) {
		if (best && (caller->admitted_count == best->admitted_count
				     ? caller->turn >= best->turn
				     : caller->admitted_count > best->admitted_count))
			continue;
		struct run *run = next_of(caller);
		if (run) {
			best = caller;
			chosen = run;
		}
	}
	return chosen;
}

void queue_advance(void)
{
	/* Nothing passes a run that waits for memory, or small ones could starve it. */
	for (struct run *run;
	     waiting && running < slots && (run = next_run()) &&
	     (running == 0 ||
	      running_bytes + sessions_bytes() + bytes_wanted(run) <= memory_bytes);) {
		struct caller *caller = run->connection->caller;
		struct refusal why;

		if (fit_beside_sessions(run, &why) < 0) {
			run_refuse(run, &why, -1);
			continue;
		}
		queue_remove(run);
		TAILQ_INSERT_HEAD(&caller->admitted, run, link);
		caller->admitted_count++;
		caller->admitted_bytes += bytes_of(run);
		caller->turn = ++turns;
		running++;
		running_bytes += bytes_of(run);
		run_launch(run);
	}
}

struct run *queue_find(const struct connection *connection, uint64_t ticket)
{
	const struct run_list *lists[] = { &connection->caller->admitted,
					   &connection->caller->queued };

	for (size_t i = 0; i < COUNT(lists); i++)
		FOR_EACH_SAFE(run, lists[i], link)
			if (run->connection == connection && run->ask.ticket == ticket)
				return run;
	return NULL;
}

void queue_recheck(void)
{
	FOR_EACH_SAFE(caller, &callers, link) {
		FOR_EACH_SAFE(run, &caller->admitted, link) {
			if (run->state != RUN_PREPARING)
				continue;
			run_unprepare(run);
			queue_remove(run);
			enqueue(run, true);
		}
		FOR_EACH_SAFE(run, &caller->queued, link) {
			struct refusal why;

			policy_unref(run->policy);
			run->policy = policy_ref(monitor.policy);
			if (permit_check(run->policy, &run->connection->peer, &run->ask,
					 memory_bytes, &run->permit, &why) < 0)
				run_refuse(run, &why, -1);
		}
	}
}
