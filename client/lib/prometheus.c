#include "lib/prometheus.h"

#include <inttypes.h>

#include "lib/reply.h"

#define COUNTER "counter"
#define GAUGE "gauge"

static const struct {
	const char *name, *type, *field, *help;
} plain[] = {
	{ "snipd_draining", GAUGE, "draining", "1 once the daemon has been told to stop." },
	{ "snipd_reloads_total", COUNTER, "reloads", "Reloads that took effect." },
	{ "snipd_reload_failed", GAUGE, "reload_failed", "1 if the last reload was turned down." },
	{ "snipd_slots", GAUGE, "slots", "The most runs at once." },
	{ "snipd_running", GAUGE, "running", "Runs in progress." },
	{ "snipd_queued", GAUGE, "queued", "Runs that wait to start." },
	{ "snipd_queue_limit", GAUGE, "queue_limit", "The most runs that may wait." },
	{ "snipd_connections", GAUGE, "connections", "Open connections." },
	{ "snipd_sessions", GAUGE, "sessions", "Open sessions." },
	{ "snipd_leased_ids", GAUGE, "leased_ids", "Spare uids in use." },
	{ "snipd_reserved_bytes", GAUGE, "reserved_bytes",
	  "Memory set aside for runs and sessions." },
	{ "snipd_reservable_bytes", GAUGE, "reservable_bytes", "The most that can be set aside." },
	{ "snipd_audit_records_lost_total", COUNTER, "audit_records_lost",
	  "Audit records that could not be written." },
};

/* A series that first appears at 1 hides that step from rate(), so each has its usual labels. */
static const struct {
	const char *name, *field, *label, *usual, *help;
} counted[] = {
	{ "snipd_runs_total", "results", "status",
	  "ok error signal timeout cpu_limit memory_limit cancelled", "Runs that have ended." },
	{ "snipd_faults_total", "faults", "fault", "internal overload",
	  "Runs whose outcome was not the program's own." },
	{ "snipd_refusals_total", "refusals", "code",
	  "bad_request too_large unknown_language unavailable forbidden busy internal",
	  "Requests and connections that were refused." },
};

void prometheus_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Each is a name from policy, whose characters need no escape. */
static char *pool_labels(struct json pool)
{
	return format("language=\"%s\",tier=\"%s\",preload=\"%s\"",
		      reply_label(pool, "language").text, reply_label(pool, "tier").text,
		      reply_label(pool, "preload").text);
}

/* A language's compiler has a pool of its own, under the same labels. */
static void add_pools(struct buffer *out, struct json pools, const char *name, const char *field,
		      const char *help)
{
	prometheus_heading(out, name, GAUGE, help);
	FOR_EACH_ITEM(pool, pools) {
		auto_free char *labels = pool_labels(pool);
		uint64_t sum = 0;
		bool first = true;

		FOR_EACH_ITEM(other, pools) {
			auto_free char *others = pool_labels(other);

			first &= other.text >= pool.text || !same(labels, others);
			sum += same(labels, others) ? reply_number(other, field) : 0;
		}
		if (first)
			buffer_printf(out, "%s{%s} %" PRIu64 "\n", name, labels, sum);
	}
}

static double seconds(struct json object, const char *field_ms)
{
	return strtod(reply_label(object, field_ms).text, NULL) / 1000;
}

static void add_histogram(struct buffer *out, struct json status, const char *name,
			  const char *field, const char *help)
{
	auto_free char *total = format("total_%s_ms", field);
	uint64_t count = 0;

	FOR_EACH_ITEM(runs, json_get(status, "results"))
		count += strtoull(label_of(runs).text, NULL, 10);
	prometheus_heading(out, name, "histogram", help);
	FOR_EACH_ITEM(bucket, json_get(status, "latency"))
		buffer_printf(out, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
			      seconds(bucket, "within_ms"), reply_number(bucket, field));
	buffer_printf(out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
	buffer_printf(out, "%s_sum %.6f\n", name, seconds(status, total));
	buffer_printf(out, "%s_count %" PRIu64 "\n", name, count);
}

void prometheus_status(struct buffer *out, struct json status)
{
	prometheus_heading(out, "snipd_uptime_seconds", GAUGE, "Since the daemon started.");
	buffer_printf(out, "snipd_uptime_seconds %.3f\n", seconds(status, "uptime_ms"));
	for (size_t i = 0; i < COUNT(plain); i++) {
		struct json value = json_get(status, plain[i].field);

		if (!value.text)
			continue;
		prometheus_heading(out, plain[i].name, plain[i].type, plain[i].help);
		buffer_printf(out, "%s %" PRIu64 "\n", plain[i].name,
			      json_is_true(value) ? 1 : reply_number(status, plain[i].field));
	}
	for (size_t i = 0; i < COUNT(counted); i++) {
		auto_free char *usual = must(strdup(counted[i].usual));

		prometheus_heading(out, counted[i].name, COUNTER, counted[i].help);
		for (char *rest = usual, *word; (word = strsep(&rest, " "));)
			buffer_printf(out, "%s{%s=\"%s\"} %" PRIu64 "\n", counted[i].name,
				      counted[i].label, word,
				      reply_number(json_get(status, counted[i].field), word));
	}
	add_pools(out, json_get(status, "pools"), "snipd_pool_parked", "parked",
		  "Sandboxes that are ready for a run.");
	add_pools(out, json_get(status, "pools"), "snipd_pool_building", "building",
		  "Sandboxes that are being built ahead.");
	add_histogram(out, status, "snipd_run_seconds", "duration",
		      "From a run's start to its end.");
	add_histogram(out, status, "snipd_queue_seconds", "queue",
		      "From a request to its run's start.");
}
