/* The tools, all that a model may give them, and their handlers. A new one is a row here. */
#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "mcp/describe.h"
#include "mcp/drafts.h"
#include "mcp/present.h"
#include "mcp/rpc.h"
#include "mcp/scripts.h"
#include "mcp/sessions.h"
#include "mcp/tier.h"

static void add_languages(struct buffer *out, const struct tool *tool)
{
	/* A schema's enum may not be empty. */
	if (!tier_limit(tool, "timeout_ms"))
		return;
	json_add_raw(out, "enum", "[");
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages"))
		if (tier_runs(tool, language) &&
		    (!tier_has_draft(tool) || tier_keeps_sessions(tool, language) ||
		     scripts_can_run(reply_label(language, "name").text)))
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

/* The draft that an argument names, which is the shared one if it is left out. */
static struct draft *draft_named(const struct order *order, const char *argument)
{
	struct label name = reply_label(order->arguments, argument);

	return drafts_find(*name.text ? sessions_short_name(name.text) : SHARED_DRAFT);
}

static bool in_shared_draft(const struct tool *tool, const struct order *order)
{
	return tier_has_draft(tool) && draft_named(order, "session") == drafts_find(SHARED_DRAFT);
}

static int take_language(const struct tool *tool, struct json language, struct order *order)
{
	if (!in_shared_draft(tool, order))
		rpc_add_json(&order->request, "language", language);
	return 0;
}

static int take_code(const struct tool *tool, struct json code, struct order *order)
{
	if (!in_shared_draft(tool, order))
		rpc_add_json(&order->request, "code", code);
	return 0;
}

static int add_script(const struct tool *tool, struct order *order)
{
	auto_buffer struct buffer code = { 0 }, script = { 0 };
	struct label asked = reply_label(order->arguments, "language");
	struct json language = info_language(tool->setup->info, asked.text);
	struct label name = reply_label(language, "name");

	if (!tier_runs(tool, language) || !scripts_can_run(name.text)) {
		buffer_printf(&order->why_not,
			      "the shared draft does not run '%.64s': start its tools from shell%s",
			      asked.text,
			      tier_keeps_sessions(tool, language)
				      ? ", or give `session` for a separate draft"
				      : "");
		return -EINVAL;
	}
	if (json_string(json_get(order->arguments, "code"), &code) < 0) {
		buffer_puts(&order->why_not, "`code` must be text");
		return -EINVAL;
	}
	scripts_wrap(&script, name.text, &code);
	json_add_text(&order->request, "language", "shell");
	json_key(&order->request, "code");
	json_put_string(&order->request, script.data, script.size);
	return 0;
}

/* Adds what the configuration fixes. */
static int add_rights(const struct tool *tool, const char *language, struct order *order)
{
	static const char shared[] = "\"" SHARED_DRAFT "\"";

	json_add_text(&order->request, "tier", tool->tier_name);
	if (json_equals(json_get(tool->tier, "workspace"), "none"))
		return 0;
	project_add_fields(&order->request, tool->setup->project);
	request_add_variables(&order->request, tool->setup->project, language, tool->tier_name,
			      &(struct words){ 0 });
	if (!tier_has_draft(tool) || *reply_label(order->arguments, "session").text)
		return 0;
	return take_session(tool, (struct json){ shared, strlen(shared) }, order);
}

static bool wants_recovery(const struct tool *tool, const struct order *order)
{
	return *reply_label(order->arguments, "session").text &&
	       json_type(json_get(order->arguments, "recover")) == JSON_NULL &&
	       info_can_recover(tool->setup->info, reply_label(order->arguments, "language").text,
				tool->tier_name, tier_has_workspace(tool));
}

static int call_repl(const struct tool *tool, struct order *order)
{
	struct json language =
		info_language(tool->setup->info, reply_label(order->arguments, "language").text);
	bool shared = in_shared_draft(tool, order);

	if (shared)
		TRY(add_script(tool, order));
	TRY(add_rights(tool, shared ? "shell" : reply_label(language, "name").text, order));
	if (wants_recovery(tool, order))
		json_add_bool(&order->request, "recover", true);
	if (!tier_has_draft(tool))
		return 0;
	if (order->closing.size)
		draft_discard(draft_named(order, "close_session"));
	order->draft = draft_named(order, "session");
	draft_add_fields(&order->request, order->draft);
	return 0;
}

static int take_later(UNUSED const struct tool *tool, UNUSED struct json value,
		      UNUSED struct order *order)
{
	return 0;
}

static void add_paths(struct buffer *out, UNUSED const struct tool *tool)
{
	json_add_raw(out, "items", "{\"type\":\"string\"}");
}

/* A call that does nothing follows: see patch_apply(). */
static int call_apply(const struct tool *tool, struct order *order)
{
	struct draft *draft = draft_named(order, "session");
	const char *language = draft_language(draft);

	if (language) {
		json_add_text(&order->request, "language", language);
		json_add_text(&order->request, "code", "");
		TRY(add_rights(tool, language, order));
	}
	TRY(draft_apply(draft, tool->setup->project->workspace, json_get(order->arguments, "files"),
			order));
	order->answer_waits = language;
	return 0;
}

static bool has_plain_sessions(const struct tool *tool)
{
	return tier_has_sessions(tool) && !tier_has_draft(tool);
}

static bool never(UNUSED const struct tool *tool)
{
	return false;
}

static const struct argument repl_arguments[] = {
	{ "language", "string", "The language of the code", .required = true,
	  .constrain = add_languages, .take = take_language },
	{ "code", "string", "The whole program, with its main if it is compiled", .required = true,
	  .take = take_code },
	{ "timeout_ms", "integer", "The time limit, in milliseconds", .ceiling = "max_timeout_ms" },
	{ "memory_mb", "integer", "The memory limit, in MiB. A session's later call may raise it",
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
	  .may_be_blank = true, .offered = has_plain_sessions, .take = take_session },
	{ "close_session", "string",
	  "Rarely needed: a session to discard before the code runs, to start over or to make room",
	  .may_be_blank = true, .offered = has_plain_sessions, .take = take_closing },
	{ "session", "string",
	  "Rarely needed: names a separate draft in one language, which keeps variables and "
	  "returns plots, but does not see the shared draft's changes",
	  .may_be_blank = true, .offered = tier_has_draft, .take = take_session },
	{ "close_session", "string",
	  "Rarely needed: a draft to discard, with its changes, before the code runs. The shared "
	  "one is '" SHARED_DRAFT "'",
	  .may_be_blank = true, .offered = tier_has_draft, .take = take_closing },
	{ "checkpoint", "string", "Save the session's state under this name, if the call succeeds",
	  .may_be_blank = true, .offered = tier_has_checkpoints },
	{ "restore", "string", "Go back to this checkpoint before the code runs",
	  .may_be_blank = true, .offered = tier_has_checkpoints },
	/* A model that fills every argument would turn it off. */
	{ "recover", "boolean", "false: a crash loses the session", .offered = never },
	{ "background", "boolean",
	  "true, in the call that opens a session: its jobs and servers run on between calls",
	  .offered = tier_has_background },
	{ "input", NULL, "Any JSON value, which the code finds in the global `input`",
	  .offered = tier_is_pure },
	{ 0 },
};

static const struct argument apply_arguments[] = {
	{ "files", "array", "Every changed path, so that the user sees what they approve",
	  .constrain = add_paths, .take = take_later },
	{ "session", "string", "Only for a separate draft: its name", .may_be_blank = true,
	  .take = take_session },
	{ 0 },
};

const struct tool_row tool_catalog[] = {
	{ "repl", "Run code", tier_for_reader, describe_repl, repl_arguments, present_schema,
	  call_repl },
	{ "repl_write", "Run code that may write", tier_for_writer, describe_repl, repl_arguments,
	  present_schema, call_repl },
	{ "apply_changes", "Apply the draft's changes", tier_for_applier, describe_apply,
	  apply_arguments, present_applied_schema, call_apply },
	{ 0 },
};
