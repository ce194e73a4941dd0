#include "mcp/describe.h"

#include <inttypes.h>

#include "lib/reply.h"
#include "mcp/scripts.h"
#include "mcp/tier.h"

static void describe_rights(struct buffer *text, const struct tool *tool)
{
	bool writable = json_equals(json_get(tool->tier, "workspace"), "rw");
	const struct project *project = tool->setup->project;

	if (tier_is_pure(tool)) {
		buffer_puts(text,
			    " It has no files, modules or network. Read the global `input`, and "
			    "call emit(value) exactly once with the answer, or fail(message).");
		return;
	}
	buffer_puts(text,
		    " Print what you want to see. In Python, plt.show() returns the plot as an "
		    "image. /tmp is private scratch space.");
	if (tier_has_workspace(tool))
		buffer_printf(text, " The working directory is %s%s%s, which %s.",
			      project->workspace, project->cwd ? "/" : "", project->cwd ?: "",
			      writable || tier_has_draft(tool) ? "the code may change"
							       : "is read-only");
	else if (!project->mounts.count)
		buffer_puts(text, " It sees none of the user's files.");
	if (!tier_has_network(tool))
		buffer_puts(text, " There is no network.");
}

/* Codex drops `maximum` from a schema. */
static void describe_limits(struct buffer *text, const struct tool *tool)
{
	buffer_printf(text,
		      "\nLimits: %" PRIu64 " ms (timeout_ms, at most %" PRIu64 ") and %" PRIu64
		      " MiB",
		      tier_limit(tool, "timeout_ms"), tier_limit(tool, "max_timeout_ms"),
		      tier_limit(tool, "memory_mb"));
	if (!tier_is_pure(tool))
		buffer_printf(text, " (memory_mb, at most %" PRIu64 ")",
			      tier_limit(tool, "max_memory_mb"));
}

static void describe_reach(struct buffer *text, const struct tool *tool)
{
	const struct words *mounts = &tool->setup->project->mounts;

	if (tier_has_network(tool))
		buffer_printf(text, "\nIt can reach only these hosts: %s",
			      reply_label(tool->tier, "allow_hosts").text);
	for (size_t i = 0; i < mounts->count && !tier_is_pure(tool); i++)
		buffer_printf(text, "%s %s", i ? "," : "\nIt can read", mounts->items[i]);
}

static void describe_policy(struct buffer *text, const struct tool *tool)
{
	const char *lead = "\nLanguages: ";

	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages")) {
		struct label engine = reply_label(language, "engine");

		if (!tier_runs(tool, language) ||
		    (tier_has_draft(tool) && !scripts_can_run(reply_label(language, "name").text)))
			continue;
		buffer_printf(text, "%s%s", lead, reply_label(language, "name").text);
		if (*engine.text)
			buffer_printf(text, " (%s)", engine.text);
		lead = ", ";
	}
	describe_limits(text, tool);
	lead = tier_has_draft(tool)
		       ? "\n`session` works in: "
		       : "\nTo load data once and keep variables, give `session`. That works in: ";
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages")) {
		if (!tier_keeps_sessions(tool, language))
			continue;
		buffer_printf(text, "%s%s%s", lead, reply_label(language, "name").text,
			      tier_has_checkpoints(tool) &&
					      json_is_true(json_get(language, "checkpoints"))
				      ? " (with checkpoints)"
				      : "");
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

	if (tier_has_draft(tool))
		buffer_puts(text,
			    "Run code in a sandboxed draft of the project: edit, build, test and "
			    "use git freely. The user's files change only through apply_changes. "
			    "Calls share the draft, and shell keeps its directory and variables. "
			    "Start compilers from shell.");
	else
		buffer_puts(text, "Run a code snippet in a fresh sandbox, and get its stdout, "
				  "stderr and exit code. Each call starts afresh.");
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
		describe_reach(text, tool);
	}
}

void describe_read(struct buffer *text, UNUSED const struct tool *tool)
{
	buffer_puts(text,
		    "Read or search the whole output of a recent call, where its result was cut. "
		    "Use this to find the failing line of a long log, without running it again.");
}

void describe_apply(struct buffer *text, const struct tool *tool)
{
	buffer_printf(text,
		      "Write the draft's changes, as its last result listed them, to the user's "
		      "files in %s: all or none. Commits and files that git ignores stay in the "
		      "draft.",
		      tool->setup->project->workspace);
}
