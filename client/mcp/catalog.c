/* The tools, all that a model may give them, and their handlers. A new one is a row here. */
#include "base/json_write.h"
#include "lib/reply.h"
#include "mcp/describe.h"
#include "mcp/present.h"
#include "mcp/rpc.h"
#include "mcp/sessions.h"
#include "mcp/tier.h"

static void add_languages(struct buffer *out, const struct tool *tool)
{
	/* A schema's enum may not be empty. */
	if (!tier_limit(tool, "timeout_ms"))
		return;
	json_add_raw(out, "enum", "[");
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages"))
		if (tier_runs(tool, language))
			rpc_add_json(out, NULL, json_get(language, "name"));
	buffer_puts(out, "]");
}

static void add_formats(struct buffer *out, UNUSED const struct tool *tool)
{
	json_add_raw(out, "enum", "[\"csv\",\"table\",\"markdown\",\"json\"]");
}

static int take_session(UNUSED const struct tool *tool, struct json name, struct order *order)
{
	return sessions_add_name(&order->request, name, &order->why_not);
}

static int take_closing(UNUSED const struct tool *tool, struct json name, struct order *order)
{
	return sessions_add_name(&order->closing, name, &order->why_not);
}

static int call_repl(const struct tool *tool, struct order *order)
{
	json_add_text(&order->request, "tier", tool->tier_name);
	if (tier_has_workspace(tool))
		json_add_text(&order->request, "workspace", tool->setup->workspace);
	return 0;
}

static const struct argument repl_arguments[] = {
	{ "language", "string", "The language of the code", .required = true,
	  .constrain = add_languages },
	{ "code", "string", "The whole program, with its main if it is compiled",
	  .required = true },
	{ "timeout_ms", "integer", "The time limit, in milliseconds", .ceiling = "max_timeout_ms" },
	{ "memory_mb", "integer", "The memory limit, in MiB. A session keeps its first call's",
	  .may_be_blank = true, .offered = tier_is_not_pure, .ceiling = "max_memory_mb" },
	{ "stdin", "string", "Text for the program to read", .may_be_blank = true,
	  .offered = tier_is_not_pure },
	{ "database", "string", "A database's name, or a file in the workspace such as ./app.db",
	  .may_be_blank = true, .offered = tier_is_not_pure },
	{ "format", "string", "For SQL only: how rows are printed. Default: csv",
	  .may_be_blank = true, .usual = "csv", .offered = tier_is_not_pure,
	  .constrain = add_formats },
	{ "session", "string",
	  "A name of your choice. Calls of this one tool with the same name and language share "
	  "variables, as in a notebook",
	  .may_be_blank = true, .offered = tier_has_sessions, .take = take_session },
	{ "close_session", "string",
	  "Rarely needed: a session to discard before the code runs, to start over or to make room",
	  .may_be_blank = true, .offered = tier_has_sessions, .take = take_closing },
	{ "input", NULL, "Any JSON value, which the code finds in the global `input`",
	  .offered = tier_is_pure },
	{ 0 },
};

const struct tool_row tool_catalog[] = {
	{ "repl", "Run code", tier_for_reader, describe_repl, repl_arguments, present_schema,
	  call_repl },
	{ "repl_write", "Run code that may write", tier_for_writer, describe_repl, repl_arguments,
	  present_schema, call_repl },
	{ 0 },
};
