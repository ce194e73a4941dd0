/* snipctl status and snipctl cancel: what the daemon is doing, and stopping a run. */
#include <inttypes.h>

#include "lib/prometheus.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"
#include "snipctl/table.h"

static struct label run_age(struct json run)
{
	return table_elapsed(run, "age_ms");
}

static void add_counters(struct buffer *out, const char *title, struct json counters)
{
	size_t shown = 0;

	buffer_printf(out, "%-12s", title);
	for (struct json key, count = { 0 }; json_next(counters, &key, &count); shown++) {
		buffer_printf(out, "%s%s ", shown ? ", " : "", label_of(count).text);
		screen_quote(out, label_of(key).text);
	}
	buffer_puts(out, shown ? "\n" : "none\n");
}

static void show_status(struct buffer *out, struct json status)
{
	static const struct column runs[] = {
		{ "RUN", "run", NULL },           { "USER", NULL, table_user },
		{ "UID", "uid", NULL },           { "PID", "pid", NULL },
		{ "LANGUAGE", "language", NULL }, { "TIER", "tier", NULL },
		{ "STATE", "state", NULL },       { "AGE", NULL, run_age },
		{ "SESSION", "session", NULL },   { 0 },
	};
	static const struct column pools[] = {
		{ "LANGUAGE", "language", NULL },
		{ "TIER", "tier", NULL },
		{ "PARKED", "parked", NULL },
		{ "BUILDING", "building", NULL },
		{ 0 },
	};
	static const struct column denials[] = {
		{ "COUNT", "count", NULL },
		{ "KIND", "kind", NULL },
		{ "WHAT", "what", NULL },
		{ "RULE", "rule", NULL },
		{ 0 },
	};

	buffer_printf(out, "snipd %s, pid %" PRIu64 ", up %s, cgroups %s, %" PRIu64 " reloads\n",
		      reply_label(status, "version").text, reply_number(status, "pid"),
		      table_elapsed(status, "uptime_ms").text, reply_label(status, "cgroups").text,
		      reply_number(status, "reloads"));
	if (json_is_true(json_get(status, "reload_failed"))) {
		buffer_puts(out,
			    "The last reload FAILED, so the policy from before it is in force.\n");
		if (json_get(status, "reload_error").text) {
			screen_quote(out, reply_label(status, "reload_error").text);
			buffer_puts(out, "\n");
		}
	}
	buffer_printf(out, "running     %" PRIu64 " of %" PRIu64 "\n",
		      reply_number(status, "running"), reply_number(status, "slots"));
	buffer_printf(out, "queued      %" PRIu64 " of %" PRIu64 "\n",
		      reply_number(status, "queued"), reply_number(status, "queue_limit"));
	buffer_printf(out, "connections %" PRIu64 "\n", reply_number(status, "connections"));
	buffer_printf(out, "sessions    %" PRIu64 "\n", reply_number(status, "sessions"));
	add_counters(out, "results", json_get(status, "results"));
	add_counters(out, "refusals", json_get(status, "refusals"));
	table_add(out, "Runs:", runs, json_get(status, "runs"));
	table_add(out, "Pools:", pools, json_get(status, "pools"));
	table_add(out, "Commonest denials:", denials, json_get(status, "denials"));
}

int command_status(const struct options *options)
{
	if (options->json && options->prometheus)
		die("give --json or --prometheus, not both");
	return table_ask(options, "status", options->prometheus ? prometheus_status : show_status);
}

int command_cancel(const struct options *options)
{
	auto_buffer struct buffer store = { 0 };
	const char *typed = options->args.count == 1 ? options->args.items[0] : "";

	if (!*typed || strlen(typed) > 18 || typed[strspn(typed, "0123456789")])
		die("expected 'snipctl cancel RUN', with a number from 'snipctl status'");

	auto_free char *request =
		format("{\"op\":\"run_cancel\",\"run\":%llu}", strtoull(typed, NULL, 10));
	struct json reply = request_ask(request, &store);
	if (options->json)
		screen_print_json(reply);
	request_check_reply(reply);
	if (!options->json && !json_is_true(json_get(reply, "cancelled")))
		die("run %s is over, or is not yours; see 'snipctl status'", typed);
	return 0;
}
