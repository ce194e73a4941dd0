/* The tools, all that a model may give them, and their handlers. A new one is a row here. */
#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "mcp/arguments.h"
#include "mcp/describe.h"
#include "mcp/drafts.h"
#include "mcp/excerpt.h"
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

/* The draft that an argument names, which is the shared one if it is left out. */
static struct draft *draft_named(const struct order *order, const char *argument)
{
	struct label name = reply_label(order->arguments, argument);

	return drafts_find(*name.text ? sessions_short_name(name.text) : SHARED_DRAFT);
}

static struct json language_of(const struct tool *tool, const struct order *order)
{
	return info_language(tool->setup->info, reply_label(order->arguments, "language").text);
}

/* A call in a draft that names no other session. */
static bool asks_for_shared_draft(const struct tool *tool, const struct order *order)
{
	return tier_has_draft(tool) && draft_named(order, "session") == drafts_find(SHARED_DRAFT);
}

static bool in_shared_draft(const struct tool *tool, const struct order *order)
{
	struct json language = language_of(tool, order);

	return asks_for_shared_draft(tool, order) && tier_runs(tool, language) &&
	       scripts_can_run(reply_label(language, "name").text) &&
	       !json_get(order->arguments, "database").text;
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

/* A session's memory cannot be lowered, and one call's modest guess must not cost the draft. */
static int take_memory(const struct tool *tool, struct json memory, struct order *order)
{
	uint64_t asked = reply_number(order->arguments, "memory_mb");

	if (!in_shared_draft(tool, order) || !asked || asked > tier_limit(tool, "memory_mb"))
		rpc_add_json(&order->request, "memory_mb", memory);
	return 0;
}

static int take_format(const struct tool *tool, struct json format, struct order *order)
{
	struct json formats = json_get(language_of(tool, order), "formats");

	if (!formats.text || json_next(formats, NULL, &(struct json){ 0 }))
		rpc_add_json(&order->request, "format", format);
	return 0;
}

static int take_input(const struct tool *tool, struct json input, struct order *order)
{
	auto_buffer struct buffer text = { 0 };
	struct json inner;

	if (tier_is_pure(tool) && json_string(input, &text) == 0 && text.size &&
	    json_parse(text.data, text.size, &inner, NULL) == 0)
		buffer_puts(&order->remarks,
			    "`input` was a string that holds JSON, and the code got "
			    "it as a string: parse it, or send the value itself.\n");
	rpc_add_json(&order->request, "input", input);
	return 0;
}

static bool can_fetch(const struct tool *tool)
{
	return tool->setup->out && !tier_is_pure(tool);
}

static int take_fetch(const struct tool *tool, struct json patterns, struct order *order)
{
	static const char variable[] = "$SNIP_FILES/";

	if (!tool->setup->out || json_type(patterns) != JSON_ARRAY) {
		buffer_puts(&order->why_not,
			    tool->setup->out
				    ? "fetch must be an array of strings"
				    : "fetch has nowhere to save: the user must start this "
				      "server with --out DIR");
		return -EINVAL;
	}
	json_add_raw(&order->request, "fetch", "[");
	FOR_EACH_ITEM(item, patterns) {
		struct label pattern = label_of(item);

		json_add_text(&order->request, NULL,
			      starts_with(pattern.text, variable) ? pattern.text + strlen(variable)
								  : request_pattern(pattern.text));
	}
	buffer_puts(&order->request, "]");
	return 0;
}

static int add_script(const char *language, struct order *order)
{
	auto_buffer struct buffer code = { 0 }, script = { 0 };

	if (json_string(json_get(order->arguments, "code"), &code) < 0) {
		buffer_puts(&order->why_not, "`code` must be text");
		return -EINVAL;
	}
	scripts_wrap(&script, &order->files, language, &code);
	json_add_text(&order->request, "language", "shell");
	json_key(&order->request, "code");
	json_put_string(&order->request, script.data, script.size);
	return 0;
}

/* Adds what the configuration fixes. */
static void add_rights(const struct tool *tool, const char *language, struct order *order)
{
	json_add_text(&order->request, "tier", tool->tier_name);
	if (json_equals(json_get(tool->tier, "workspace"), "none"))
		return;
	project_add_fields(&order->request, tool->setup->project);
	request_add_variables(&order->request, tool->setup->project, language, tool->tier_name,
			      &(struct words){ 0 });
}

static bool names_session(const struct order *order)
{
	return json_get(order->arguments, "session").text;
}

static int join_draft(const struct tool *tool, struct order *order)
{
	static const char shared[] = "\"" SHARED_DRAFT "\"";

	if (names_session(order))
		return 0;
	return take_session(tool, (struct json){ shared, strlen(shared) }, order);
}

static bool wants_recovery(const struct tool *tool, const struct order *order)
{
	return names_session(order) && !json_get(order->arguments, "recover").text &&
	       info_can_recover(tool->setup->info, reply_label(order->arguments, "language").text,
				tool->tier_name, tier_has_workspace(tool));
}

static int choose_draft(const struct tool *tool, bool shared, struct order *order)
{
	if (!shared && names_session(order) && asks_for_shared_draft(tool, order)) {
		buffer_printf(&order->why_not,
			      "the shared draft does not run '%.64s': leave `session` out, or give "
			      "another name",
			      reply_label(order->arguments, "language").text);
		return -EINVAL;
	}
	if (order->closing.size)
		draft_close(draft_named(order, "close_session"));
	if (!shared && !names_session(order)) {
		buffer_printf(&order->remarks,
			      "This ran outside the draft: what it wrote is discarded%s. To "
			      "work in the draft, start it from shell.\n",
			      draft_has_changes(drafts_find(SHARED_DRAFT))
				      ? ", and it did NOT see the draft's changes"
				      : "");
		return 0;
	}
	order->draft = draft_named(order, "session");
	draft_add_fields(order, order->draft);
	return join_draft(tool, order);
}

static int call_repl(const struct tool *tool, struct order *order)
{
	struct label language = reply_label(language_of(tool, order), "name");
	bool shared = in_shared_draft(tool, order);

	if (shared)
		TRY(add_script(language.text, order));
	add_rights(tool, shared ? "shell" : language.text, order);
	if (wants_recovery(tool, order))
		json_add_bool(&order->request, "recover", true);
	if (tier_has_draft(tool))
		TRY(choose_draft(tool, shared, order));
	if (order->files.size) {
		json_key(&order->request, "files");
		buffer_printf(&order->request, "{%s}", order->files.data);
	}
	if (tier_is_pure(tool))
		return 0;
	/* Streamed output is not cut to max_output, so read_output has all of it. */
	json_add_bool(&order->request, "stream", true);
	if (!shared && !names_session(order))
		json_add_bool(&order->request, "list_files", true);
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
		add_rights(tool, language, order);
		TRY(join_draft(tool, order));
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
	  .tidy = argument_unfence, .take = take_code },
	{ "timeout_ms", "integer", "The time limit, in milliseconds", .ceiling = "max_timeout_ms" },
	{ "memory_mb", "integer", "The memory limit, in MiB. A session's later call may raise it",
	  .offered = tier_is_not_pure, .ceiling = "max_memory_mb", .take = take_memory },
	{ "stdin", "string", "Text for the program to read", .offered = tier_is_not_pure },
	{ "database", "string", "A database's name, or a file in the workspace such as ./app.db",
	  .offered = tier_is_not_pure },
	{ "format", "string", "For SQL only: how rows are printed. Default: csv", .usual = "csv",
	  .offered = tier_is_not_pure, .constrain = add_formats, .take = take_format },
	{ "session", "string",
	  "A name of your choice. Calls of this one tool with the same name and language share "
	  "variables, as in a notebook",
	  .offered = has_plain_sessions, .take = take_session },
	{ "close_session", "string",
	  "Rarely needed: a session to discard before the code runs, to start over or to make room",
	  .offered = has_plain_sessions, .take = take_closing },
	{ "session", "string",
	  "Rarely needed: names a separate draft in one language, which keeps variables "
	  "but does not see the shared draft's changes",
	  .offered = tier_has_draft, .take = take_session },
	{ "close_session", "string",
	  "Rarely needed: a draft to discard, with its changes, before the code runs. The shared "
	  "one is '" SHARED_DRAFT "'",
	  .offered = tier_has_draft, .take = take_closing },
	{ "checkpoint", "string", "Save the session's state under this name, if the call succeeds",
	  .offered = tier_has_checkpoints },
	{ "restore", "string", "Go back to this checkpoint before the code runs",
	  .offered = tier_has_checkpoints },
	/* A model that fills every argument would turn it off. */
	{ "recover", "boolean", "false: a crash loses the session", .offered = never },
	{ "background", "boolean",
	  "true, in the call that opens a session: its jobs and servers run on between calls",
	  .usual = "false", .offered = tier_has_background },
	{ "fetch", "array",
	  "Files to save for the user: names or globs in $SNIP_FILES, or /tmp/NAME",
	  .offered = can_fetch, .constrain = add_paths, .take = take_fetch },
	{ "input", NULL, "Any JSON value, which the code finds in the global `input`",
	  .offered = tier_is_pure, .take = take_input },
	{ 0 },
};

static const struct argument apply_arguments[] = {
	{ "files", "array", "Every changed path, so that the user sees what they approve",
	  .constrain = add_paths, .take = take_later },
	{ "session", "string", "Only for a separate draft: its name", .take = take_session },
	{ 0 },
};

static void add_parts(struct buffer *out, UNUSED const struct tool *tool)
{
	json_add_raw(out, "enum", "[\"stdout\",\"stderr\",\"value\",\"tables\"]");
}

static const struct argument read_arguments[] = {
	{ "run", "integer", "The number given where the output was cut. Default: the latest call",
	  .required = false },
	{ "part", "string", "Default: the longest, or all of them with find",
	  .constrain = add_parts },
	{ "find", "string",
	  "Show only lines with this text, in any case, and those around. Put | "
	  "between alternatives. Not a regular expression",
	  .required = false },
	{ "line", "integer", "The line to start at, from 1", .required = false },
	{ "column", "integer", "The byte of that line to start at", .required = false },
	{ 0 },
};

const struct tool_row tool_catalog[] = {
	{ "repl", "Run code", tier_for_reader, describe_repl, repl_arguments, present_schema,
	  call_repl },
	{ "repl_write", "Run code that may write", tier_for_writer, describe_repl, repl_arguments,
	  present_schema, call_repl },
	{ "apply_changes", "Apply the draft's changes", tier_for_applier, describe_apply,
	  apply_arguments, present_applied_schema, call_apply },
	{ "read_output", "Read output that was cut", tier_for_recaller, describe_read,
	  read_arguments, NULL, excerpt_call },
	{ 0 },
};
