#include "http/metrics.h"

#include <inttypes.h>

#include "http/queue.h"
#include "lib/prometheus.h"

/* More than there are pairs of route and status, or outcomes. */
#define MAX_SERIES 96

struct counter {
	const char *name, *help;
	size_t count;
	struct {
		char labels[64];
		uint64_t value;
	} series[MAX_SERIES];
};

static struct counter answers = {
	.name = "snip_http_requests_total",
	.help = "Requests, by route and HTTP status. 499: the client left first.",
};
static struct counter outcomes = {
	.name = "snip_http_runs_total",
	.help = "Requests that snipd answered, by fault, status or refusal code.",
};

static const uint64_t bounds_ms[] = { 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10000, 60000 };
static uint64_t within_bound[COUNT(bounds_ms)], timed, timed_us;

static void count(struct counter *counter, const char *labels)
{
	size_t i = 0;

	while (i < counter->count && !same(counter->series[i].labels, labels))
		i++;
	if (i == MAX_SERIES)
		return;
	if (i == counter->count) {
		FORMAT(counter->series[i].labels, "%s", labels);
		counter->count++;
	}
	counter->series[i].value++;
}

void metrics_count_answer(const char *route, unsigned status, uint64_t took_us)
{
	char labels[sizeof(answers.series[0].labels)];

	count(&answers, FORMAT(labels, "route=\"%s\",code=\"%u\"", route, status));
	if (!took_us)
		return;
	timed++;
	timed_us += took_us;
	for (size_t i = 0; i < COUNT(bounds_ms); i++)
		within_bound[i] += took_us <= bounds_ms[i] * 1000;
}

void metrics_count_outcome(const char *outcome)
{
	char labels[sizeof(outcomes.series[0].labels)];

	count(&outcomes, FORMAT(labels, "outcome=\"%.32s\"", outcome));
}

static void write_counter(struct buffer *out, const struct counter *counter)
{
	prometheus_heading(out, counter->name, "counter", counter->help);
	for (size_t i = 0; i < counter->count; i++)
		buffer_printf(out, "%s{%s} %" PRIu64 "\n", counter->name, counter->series[i].labels,
			      counter->series[i].value);
}

static void write_gauge(struct buffer *out, const char *name, uint64_t value, const char *help)
{
	prometheus_heading(out, name, "gauge", help);
	buffer_printf(out, "%s %" PRIu64 "\n", name, value);
}

static void write_histogram(struct buffer *out)
{
	const char *name = "snip_http_run_seconds";

	prometheus_heading(out, name, "histogram", "From a whole request for a run to its answer.");
	for (size_t i = 0; i < COUNT(bounds_ms); i++)
		buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
			      (double)bounds_ms[i] / 1e3, within_bound[i]);
	buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, timed);
	buffer_printf(out, "%s_sum %.6f\n", name, (double)timed_us / 1e6);
	buffer_printf(out, "%s_count %" PRIu64 "\n", name, timed);
}

void metrics_write(struct buffer *out)
{
	struct queue_state state = queue_state();

	write_counter(out, &answers);
	write_counter(out, &outcomes);
	write_histogram(out);
	write_gauge(out, "snip_http_daemon_up", state.daemon_up, "1 while connected to snipd.");
	write_gauge(out, "snip_http_slots", state.slots, "The runs that snipd takes at once.");
	write_gauge(out, "snip_http_running", state.running, "Runs that snipd has been sent.");
	write_gauge(out, "snip_http_waiting", state.waiting, "Requests in the gateway's queue.");
	write_gauge(out, "snip_http_backed_up", state.backed_up,
		    "1 while unread answers fill the gateway's memory.");
}
