#include "mcp/tools.h"

#include <inttypes.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "mcp/present.h"
#include "mcp/rpc.h"
#include "mcp/sessions.h"

#define READING_TIER "read-only"
#define MAX_TOOLS 2

struct tool {
	const struct setup *setup;
	const char *name, *tier_name;
	struct json tier; /* absent if snipd is down, or does not grant it */
	bool writes;
};

static struct tool tool_for(const struct setup *setup, const char *tier_name)
{
	struct json tier = info_tier(setup->info, tier_name);
	bool writes = tier.text ? json_equals(json_get(tier, "workspace"), "rw") ||
					  json_equals(json_get(tier, "databases"), "rw")
				: same(tier_name, "workspace-write");

	return (struct tool){ setup, writes ? "repl_write" : "repl", tier_name, tier, writes };
}

static size_t offered_tools(const struct setup *setup, struct tool tools[MAX_TOOLS])
{
	struct tool configured = tool_for(setup, setup->tier),
		    reader = tool_for(setup, READING_TIER);
	size_t count = 0;

	if (configured.writes && !reader.writes && (reader.tier.text || !setup->info.text))
		tools[count++] = reader;
	tools[count++] = configured;
	return count;
}

const char *tools_write_tier(const struct setup *setup)
{
	return tool_for(setup, setup->tier).writes ? setup->tier : NULL;
}

static bool is_pure(const struct tool *tool)
{
	return tool->tier.text ? json_is_true(json_get(tool->tier, "pure"))
			       : same(tool->tier_name, "pure");
}

static bool is_not_pure(const struct tool *tool)
{
	return !is_pure(tool);
}

static bool has_network(const struct tool *tool)
{
	return *reply_label(tool->tier, "allow_hosts").text;
}

static bool has_workspace(const struct tool *tool)
{
	return tool->setup->workspace && !json_equals(json_get(tool->tier, "workspace"), "none");
}

/* A language's limits in the tool's tier; absent if it cannot run there. */
static struct json limits_of(const struct tool *tool, struct json language)
{
	if (!json_is_true(json_get(language, "available")))
		return (struct json){ 0 };
	return json_get(json_get(language, "limits"), reply_label(tool->tier, "name").text);
}

static uint64_t highest_limit(const struct tool *tool, const char *name)
{
	uint64_t highest = 0;

	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages")) {
		uint64_t limit = reply_number(limits_of(tool, language), name);

		highest = MAX(highest, limit);
	}
	return highest;
}

static bool keeps_sessions(const struct tool *tool, struct json language)
{
	return !is_pure(tool) && limits_of(tool, language).text &&
	       json_is_true(json_get(language, "sessions"));
}

static bool has_sessions(const struct tool *tool)
{
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages"))
		if (keeps_sessions(tool, language))
			return true;
	return !tool->setup->info.text && !is_pure(tool);
}

static void add_languages(struct buffer *out, const struct tool *tool)
{
	/* A schema's enum may not be empty. */
	if (!highest_limit(tool, "timeout_ms"))
		return;
	json_add_raw(out, "enum", "[");
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages"))
		if (limits_of(tool, language).text)
			rpc_add_json(out, NULL, json_get(language, "name"));
	buffer_puts(out, "]");
}

static void add_range(struct buffer *out, uint64_t most)
{
	json_add_number(out, "minimum", 1);
	if (most)
		json_add_number(out, "maximum", most);
}

static void add_time_range(struct buffer *out, const struct tool *tool)
{
	add_range(out, highest_limit(tool, "max_timeout_ms"));
}

static void add_memory_range(struct buffer *out, const struct tool *tool)
{
	add_range(out, highest_limit(tool, "max_memory_mb"));
}

static void add_formats(struct buffer *out, UNUSED const struct tool *tool)
{
	json_add_raw(out, "enum", "[\"csv\",\"table\",\"markdown\",\"json\"]");
}

/* All that a model may set. Each but `close_session` is a field of snipd, which checks it. */
static const struct argument {
	const char *name, *type, *description;
	bool (*offered)(const struct tool *);
	void (*constrain)(struct buffer *, const struct tool *);
} arguments[] = {
	{ "language", "string", "The language of the code", NULL, add_languages },
	{ "code", "string", "The whole program", NULL, NULL },
	{ "timeout_ms", "integer", "The time limit, in milliseconds", NULL, add_time_range },
	{ "memory_mb", "integer", "The memory limit, in MiB. A session keeps its first call's",
	  is_not_pure, add_memory_range },
	{ "stdin", "string", "Text for the program to read", is_not_pure, NULL },
	{ "database", "string", "A database's name, or a file in the workspace such as ./app.db",
	  is_not_pure, NULL },
	{ "format", "string", "For SQL only: how rows are printed. Default: csv", is_not_pure,
	  add_formats },
	{ "session", "string",
	  "A name of your choice. Calls of this one tool with the same name and language share "
	  "variables, as in a notebook",
	  has_sessions, NULL },
	{ "close_session", "string",
	  "Rarely needed: a session to discard before the code runs, to start over or to make room",
	  has_sessions, NULL },
	{ "input", NULL, "Any JSON value, which the code finds in the global `input`", is_pure,
	  NULL },
};

static void describe_rights(struct buffer *text, const struct tool *tool)
{
	bool writable = json_equals(json_get(tool->tier, "workspace"), "rw");

	if (is_pure(tool)) {
		buffer_puts(text,
			    " It has no files, modules or network. Read the global `input`, and "
			    "call emit(value) exactly once with the answer, or fail(message).");
		return;
	}
	buffer_puts(text, " Print what you want to see. In Python, plt.show() returns the plot as "
			  "an image. /tmp is private scratch space.");
	if (has_workspace(tool))
		buffer_printf(text, " The working directory is %s, which %s.",
			      tool->setup->workspace,
			      writable ? "the code may change" : "is read-only");
	else
		buffer_puts(text, " It sees none of the user's files.");
	if (has_network(tool))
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

		if (!limits_of(tool, language).text)
			continue;
		buffer_printf(text, "%s%s", lead, reply_label(language, "name").text);
		if (*engine.text)
			buffer_printf(text, " (%s)", engine.text);
		lead = ", ";
	}
	buffer_printf(text,
		      "\nLimits: %" PRIu64 " ms unless you set timeout_ms, and %" PRIu64 " MiB",
		      highest_limit(tool, "timeout_ms"), highest_limit(tool, "memory_mb"));
	lead = "\nTo load data once and keep variables, give `session`. That works in: ";
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages")) {
		if (!keeps_sessions(tool, language))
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

static void add_description(struct buffer *out, const struct tool *tool, bool has_reader)
{
	auto_buffer struct buffer text = { 0 };

	buffer_puts(&text,
		    "Run a code snippet in a fresh sandbox, and get its stdout, stderr and exit "
		    "code. Each call starts afresh.");
	if (tool->writes && has_reader)
		buffer_puts(&text, " Use this only to make changes; for all else use repl.");
	if (!tool->setup->info.text) {
		buffer_puts(&text, " snipd gave no policy just now; if a call fails, it says why.");
	} else if (!highest_limit(tool, "timeout_ms")) {
		buffer_printf(&text, " Policy grants this user no language in the tier %s.",
			      tool->tier_name);
	} else {
		describe_rights(&text, tool);
		describe_policy(&text, tool);
	}
	json_add_text(out, "description", text.data);
}

static void add_input_schema(struct buffer *out, const struct tool *tool)
{
	json_add_raw(out, "inputSchema", "{\"type\":\"object\",\"properties\":{");
	for (const struct argument *a = arguments; a < arguments + COUNT(arguments); a++) {
		if (a->offered && !a->offered(tool))
			continue;
		json_add_raw(out, a->name, "{");
		if (a->type)
			json_add_text(out, "type", a->type);
		json_add_text(out, "description", a->description);
		if (a->constrain)
			a->constrain(out, tool);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "},\"required\":[\"language\",\"code\"],\"additionalProperties\":false}");
}

/* Of a tier that we cannot see, the worst is assumed. A request to a host may change it. */
static void add_annotations(struct buffer *out, const struct tool *tool)
{
	bool open_world = !tool->tier.text || has_network(tool);
	bool changes = open_world || tool->writes;

	json_add_raw(out, "annotations", "{");
	json_add_bool(out, "readOnlyHint", !changes);
	json_add_bool(out, "destructiveHint", changes);
	json_add_bool(out, "idempotentHint", !changes);
	json_add_bool(out, "openWorldHint", open_world);
	buffer_puts(out, "}");
}

void tools_list(struct buffer *out, const struct setup *setup)
{
	struct tool tools[MAX_TOOLS];
	size_t count = offered_tools(setup, tools);

	json_add_raw(out, "tools", "[");
	for (const struct tool *tool = tools; tool < tools + count; tool++) {
		json_add_raw(out, NULL, "{");
		json_add_text(out, "name", tool->name);
		json_add_text(out, "title", tool->writes ? "Run code that may write" : "Run code");
		add_description(out, tool, count > 1);
		add_input_schema(out, tool);
		json_add_raw(out, "outputSchema", present_schema);
		add_annotations(out, tool);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}

static int add_argument(const struct tool *tool, struct json key, struct json value,
			struct buffer *request, struct buffer *closing, struct buffer *why_not)
{
	for (const struct argument *a = arguments; a < arguments + COUNT(arguments); a++) {
		if (!json_equals(key, a->name))
			continue;
		/* Models fill the fields that they do not need with "", or with the default. */
		if (json_type(value) == JSON_NULL ||
		    (a->offered && a->type && json_equals(value, "")) ||
		    (same(a->name, "format") && json_equals(value, "csv")))
			return 0;
		if (same(a->name, "close_session"))
			return sessions_add_name(closing, value, why_not);
		if (same(a->name, "session"))
			return sessions_add_name(request, value, why_not);
		rpc_add_json(request, a->name, value);
		return 0;
	}
	buffer_printf(why_not, "there is no argument '%.64s'; %s takes:", label_of(key).text,
		      tool->name);
	for (const struct argument *a = arguments; a < arguments + COUNT(arguments); a++)
		if (!a->offered || a->offered(tool))
			buffer_printf(why_not, " %s", a->name);
	return -EINVAL;
}

int tools_translate(const struct setup *setup, struct json params, struct buffer *request,
		    struct buffer *closing, struct buffer *why_not)
{
	struct json name = json_get(params, "name"), given = json_get(params, "arguments");
	struct tool tools[MAX_TOOLS];
	size_t count = offered_tools(setup, tools);
	const struct tool *tool = json_equals(name, tools[0].name) ? tools : tools + count - 1;

	if (!json_equals(name, tool->name)) {
		buffer_printf(why_not, "there is no tool '%.64s'", label_of(name).text);
		return -ENOENT;
	}
	if (json_type(given) != JSON_OBJECT) {
		buffer_puts(why_not, "the arguments must be an object with 'language' and 'code'");
		return -EINVAL;
	}
	json_add_text(request, "tier", tool->tier_name);
	if (has_workspace(tool))
		json_add_text(request, "workspace", setup->workspace);
	for (struct json key, value = { 0 }; json_next(given, &key, &value);)
		TRY(add_argument(tool, key, value, request, closing, why_not));
	return 0;
}
