#include "host/meter.h"

#include <fcntl.h>

#include "host/cgroup.h"

/* What any further ones do is estimated, as for those that have ended. */
#define MAX_THREADS 512

/* Reading a thread takes some 25 microseconds. These hold all meters to a quarter of a core. */
#define PAUSE_US_PER_THREAD 500
#define PAUSE_US_PER_THREAD_AND_METER 100

static size_t meters;

/* What the threads did between two readings. */
struct progress {
	uint64_t ran_us, busy_us, longest_us;
	size_t threads;
};

void meter_start(struct meter *meter, uint64_t cpu_us)
{
	*meter = (struct meter){ .read_us = now_us(), .cpu_us = cpu_us };
}

static int compare_tids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

/* Neither file takes a lock that the run could hold. Returns true if the thread wants to run. */
static bool read_thread(pid_t tid, struct thread_time *time)
{
	char path[64], text[256], *rest;

	read_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/schedstat", tid), text, sizeof(text));
	*time = (struct thread_time){ .tid = tid, .ran_us = strtoull(text, &rest, 10) / 1000 };
	time->queued_us = strtoull(rest, NULL, 10) / 1000;
	read_text_at(AT_FDCWD, FORMAT(path, "/proc/%d/status", tid), text, sizeof(text));
	return strstr(text, "\nState:\tR") != NULL;
}

static void add_progress(struct progress *all, const struct meter *meter,
			 const struct thread_time *now)
{
	const struct thread_time *before =
		bsearch(now, meter->threads, meter->count, sizeof(*now), compare_tids)
			?: &(struct thread_time){ 0 };
	uint64_t ran_us = now->ran_us - MIN(now->ran_us, before->ran_us);
	uint64_t busy_us = ran_us + now->queued_us - MIN(now->queued_us, before->queued_us);

	all->ran_us += ran_us;
	all->busy_us += busy_us;
	all->longest_us = MAX(all->longest_us, busy_us);
	all->threads += busy_us > 0;
}

/* The first reading shows no progress: the threads' counts include their start-up. */
static struct progress read_threads(struct meter *meter, id_t cgroup)
{
	pid_t tids[MAX_THREADS];
	size_t count = cgroup_threads(cgroup, tids, COUNT(tids));
	struct thread_time *threads = must(calloc(count + 1, sizeof(*threads)));
	struct progress progress = { 0 };

	qsort(tids, count, sizeof(*tids), compare_tids);
	meter->runnable = 0;
	for (size_t i = 0; i < count; i++) {
		meter->runnable += read_thread(tids[i], &threads[i]);
		if (meter->threads)
			add_progress(&progress, meter, &threads[i]);
	}
	meters += !meter->threads;
	free(meter->threads);
	meter->threads = threads;
	meter->count = count;
	return progress;
}

bool meter_skip_if_still(struct meter *meter, id_t cgroup)
{
	if (!meter->threads || meter->runnable || cgroup_cpu_us(cgroup) != meter->cpu_us)
		return false;

	uint64_t passed_us = now_us() - meter->read_us;
	meter->read_us += passed_us;
	meter->still_us += passed_us;
	return true;
}

uint64_t meter_pause_us(const struct meter *meter)
{
	return meter->count * MAX(PAUSE_US_PER_THREAD, meters * PAUSE_US_PER_THREAD_AND_METER);
}

void meter_read(struct meter *meter, id_t cgroup, uint64_t cpu_thousandths)
{
	bool first = !meter->threads;
	struct progress seen = read_threads(meter, cgroup);
	uint64_t passed_us = now_us() - meter->read_us;
	uint64_t total_us = cgroup_cpu_us(cgroup);
	uint64_t used_us = total_us - MIN(total_us, meter->cpu_us);
	uint64_t unseen_us = used_us - MIN(used_us, seen.ran_us);

	meter->read_us += passed_us;
	meter->cpu_us += used_us;

	/* Threads that keep a run busy may have taken turns. Those of an idle one woke together. */
	uint64_t turns_us = MIN(seen.busy_us + unseen_us,
				meter->runnable ? UINT64_MAX : seen.longest_us + used_us);
	/* One wait may span several readings. */
	uint64_t busy_us = MAX(seen.longest_us, MIN(turns_us, passed_us));
	/* Threads that have ended took their counts along, so this moment stands for the rest. */
	if (meter->runnable && (first || unseen_us > used_us / 8))
		busy_us = MAX(busy_us, passed_us);
	meter->unclaimed_us += passed_us + meter->still_us;
	meter->still_us = 0;
	busy_us = MIN(busy_us, meter->unclaimed_us);
	meter->unclaimed_us -= busy_us;
	if (used_us)
		meter->unclaimed_us = MIN(meter->unclaimed_us, passed_us);

	uint64_t at_once = MIN(MAX(seen.busy_us * 1000 / MAX(busy_us, 1), 1000),
			       MAX(MAX(seen.threads, meter->runnable), 1) * 1000);
	uint64_t alone_us = used_us * 1000 / MIN(at_once, cpu_thousandths);
	meter->spell_us += (int64_t)busy_us - (int64_t)alone_us;
	if (meter->runnable)
		return;
	meter->waited_us += (uint64_t)MAX(meter->spell_us, 0);
	meter->spell_us = 0;
	meter->unclaimed_us = 0;
}

uint64_t meter_waited_us(const struct meter *meter)
{
	return meter->waited_us + (uint64_t)MAX(meter->spell_us + (int64_t)meter->unclaimed_us, 0);
}

void meter_stop(struct meter *meter)
{
	meters -= meter->threads != NULL;
	free(meter->threads);
	meter->threads = NULL;
	meter->count = 0;
}
