#include "mcp/describe.h"

#include <inttypes.h>

#include "lib/reply.h"
#include "mcp/tier.h"

static void describe_rights(struct buffer *text, const struct tool *tool)
{
	bool writable = json_equals(json_get(tool->tier, "workspace"), "rw");

	if (tier_is_pure(tool)) {
		buffer_puts(text,
			    " It has no files, modules or network. Read the global `input`, and "
			    "call emit(value) exactly once with the answer, or fail(message).");
		return;
	}
	buffer_puts(text, " Print what you want to see. In Python, plt.show() returns the plot as "
			  "an image. /tmp is private scratch space.");
	if (tier_has_workspace(tool))
		buffer_printf(text, " The working directory is %s, which %s.",
			      tool->setup->workspace,
			      writable ? "the code may change" : "is read-only");
	else
		buffer_puts(text, " It sees none of the user's files.");
	if (tier_has_network(tool))
		buffer_printf(text, " It can reach only these hosts: %s.",
			      reply_label(tool->tier, "allow_hosts").text);
	else
		buffer_puts(text, " There is no network.");
}

static void describe_policy(struct buffer *text, const struct tool *tool)
{
	const char *lead = "\nLanguages: ";

	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages")) {
		struct label engine = reply_label(language, "engine");

		if (!tier_runs(tool, language))
			continue;
		buffer_printf(text, "%s%s", lead, reply_label(language, "name").text);
		if (*engine.text)
			buffer_printf(text, " (%s)", engine.text);
		lead = ", ";
	}
	buffer_printf(text,
		      "\nLimits: %" PRIu64 " ms unless you set timeout_ms, and %" PRIu64 " MiB",
		      tier_limit(tool, "timeout_ms"), tier_limit(tool, "memory_mb"));
	lead = "\nTo load data once and keep variables, give `session`. That works in: ";
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages")) {
		if (!tier_keeps_sessions(tool, language))
			continue;
		buffer_printf(text, "%s%s", lead, reply_label(language, "name").text);
		lead = ", ";
	}
	if (json_equals(json_get(tool->tier, "databases"), "none"))
		return;
	lead = "\nDatabases: ";
	FOR_EACH_ITEM(database, json_get(tool->setup->info, "databases")) {
		bool writable = json_is_true(json_get(database, "writable")) &&
				json_equals(json_get(tool->tier, "databases"), "rw");

		buffer_printf(text, "%s%s (%s, %s)", lead, reply_label(database, "name").text,
			      reply_label(database, "engine").text,
			      writable ? "writable" : "read-only");
		lead = ", ";
	}
}

void describe_repl(struct buffer *text, const struct tool *tool)
{
	struct tool reader = { .setup = tool->setup };

	buffer_puts(text,
		    "Run a code snippet in a fresh sandbox, and get its stdout, stderr and exit "
		    "code. Each call starts afresh.");
	if (tool->writes && tier_for_reader(&reader))
		buffer_puts(text, " Use this only to make changes; for all else use repl.");
	if (!tool->setup->info.text) {
		buffer_puts(text, " snipd gave no policy just now; if a call fails, it says why.");
	} else if (!tier_limit(tool, "timeout_ms")) {
		buffer_printf(text, " Policy grants this user no language in the tier %s.",
			      tool->tier_name);
	} else {
		describe_rights(text, tool);
		describe_policy(text, tool);
	}
}
