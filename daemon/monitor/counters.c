#include "monitor/counters.h"

#include "host/record.h"
#include "wire/facts.h"

#define MAX_TALLIES 64

static const uint64_t bounds_ms[] = { 1,   2,    5,    10,    25,    50,     100,    250,
				      500, 1000, 2500, 10000, 60000, 300000, 1800000 };

static uint64_t results[STATUSES], refusals[REFUSAL_CODES], faults[FAULTS];

static struct tally {
	struct denial denial;
	uint64_t count;
} tallies[MAX_TALLIES]; /* the commonest first */

static struct histogram {
	uint64_t within[COUNT(bounds_ms)], sum_us;
} durations, waits;

/* When the table is full, the rarest entry makes way. */
static void count_denial(const struct denial *denial)
{
	struct tally *tally = tallies;

	while (tally < tallies + MAX_TALLIES - 1 && tally->count &&
	       memcmp(&tally->denial, denial, sizeof(*denial)) != 0)
		tally++;
	if (memcmp(&tally->denial, denial, sizeof(*denial)) != 0)
		*tally = (struct tally){ *denial, 0 };
	for (tally->count++; tally > tallies && tally->count > tally[-1].count; tally--) {
		struct tally rarer = tally[-1];

		tally[-1] = *tally;
		*tally = rarer;
	}
}

static void count_time(struct histogram *histogram, uint64_t us)
{
	histogram->sum_us += us;
	for (size_t i = 0; i < COUNT(bounds_ms); i++)
		histogram->within[i] += us <= bounds_ms[i] * 1000;
}

void counters_add_run(const struct verdict *verdict)
{
	results[verdict->status]++;
	faults[verdict->fault]++;
	count_time(&durations, verdict->duration_us);
	count_time(&waits, verdict->queue_us);
	for (size_t i = 0; i < verdict->denial_count; i++)
		count_denial(&verdict->denials[i]);
}

void counters_add_refusal(enum refusal_code code)
{
	refusals[code]++;
}

void counters_add_facts(struct buffer *facts, bool with_hosts)
{
	for (size_t i = 0; i < STATUSES; i++)
		row_add(facts, FACT_RESULTS, DECIMAL(i), DECIMAL(results[i]));
	for (size_t i = 0; i < REFUSAL_CODES; i++)
		row_add(facts, FACT_REFUSALS, DECIMAL(i), DECIMAL(refusals[i]));
	for (size_t i = NO_FAULT + 1; i < FAULTS; i++)
		row_add(facts, FACT_FAULTS, DECIMAL(i), DECIMAL(faults[i]));
	row_add(facts, FACT_TOTALS, DECIMAL(records_lost()), DECIMAL(durations.sum_us),
		DECIMAL(waits.sum_us));
	for (size_t i = 0; i < COUNT(bounds_ms); i++)
		row_add(facts, FACT_LATENCY, DECIMAL(bounds_ms[i]), DECIMAL(durations.within[i]),
			DECIMAL(waits.within[i]));
	for (const struct tally *t = tallies; t < tallies + MAX_TALLIES && t->count; t++)
		if (with_hosts || !same(t->denial.kind, "host"))
			row_add(facts, FACT_DENIAL, t->denial.kind, t->denial.what, t->denial.rule,
				DECIMAL(t->count));
}
