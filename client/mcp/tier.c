#include "mcp/tier.h"

#include "lib/reply.h"

#define READING_TIER "read-only"

static void assign(struct tool *tool, const char *name)
{
	struct json tier = info_tier(tool->setup->info, name);

	tool->tier_name = name;
	tool->tier = tier;
	tool->writes = tier.text ? json_equals(json_get(tier, "workspace"), "rw") ||
					   json_equals(json_get(tier, "databases"), "rw")
				 : same(name, "workspace-write");
}

bool tier_for_writer(struct tool *tool)
{
	assign(tool, tool->setup->tier);
	return tool->writes;
}

bool tier_for_reader(struct tool *tool)
{
	assign(tool, tool->setup->tier);
	if (!tool->writes)
		return true;
	assign(tool, READING_TIER);
	return !tool->writes && (tool->tier.text || !tool->setup->info.text);
}

bool tier_for_applier(struct tool *tool)
{
	assign(tool, tool->setup->tier);
	tool->applies = true;
	return tier_has_draft(tool);
}

bool tier_for_recaller(struct tool *tool)
{
	tool->tier_name = "";
	tool->recalls = true;
	return true;
}

bool tier_is_pure(const struct tool *tool)
{
	return tool->tier.text ? json_is_true(json_get(tool->tier, "pure"))
			       : same(tool->tier_name, "pure");
}

bool tier_is_not_pure(const struct tool *tool)
{
	return !tier_is_pure(tool);
}

bool tier_has_network(const struct tool *tool)
{
	return *reply_label(tool->tier, "allow_hosts").text;
}

bool tier_has_workspace(const struct tool *tool)
{
	return tool->setup->project->workspace &&
	       !json_equals(json_get(tool->tier, "workspace"), "none");
}

bool tier_has_draft(const struct tool *tool)
{
	return tier_has_workspace(tool) &&
	       (tool->tier.text
			? json_equals(json_get(tool->tier, "workspace"), "draft")
			: same(tool->tier_name, "draft") || same(tool->tier_name, "network-draft"));
}

/* A language's limits in the tool's tier; absent if it cannot run there. */
static struct json limits_of(const struct tool *tool, struct json language)
{
	if (!json_is_true(json_get(language, "available")))
		return (struct json){ 0 };
	return json_get(json_get(language, "limits"), reply_label(tool->tier, "name").text);
}

bool tier_runs(const struct tool *tool, struct json language)
{
	return limits_of(tool, language).text;
}

uint64_t tier_limit(const struct tool *tool, const char *name)
{
	uint64_t highest = 0;

	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages")) {
		uint64_t limit = reply_number(limits_of(tool, language), name);

		highest = MAX(highest, limit);
	}
	return highest;
}

bool tier_keeps_sessions(const struct tool *tool, struct json language)
{
	return !tier_is_pure(tool) && tier_runs(tool, language) &&
	       json_is_true(json_get(language, "sessions"));
}

bool tier_has_sessions(const struct tool *tool)
{
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages"))
		if (tier_keeps_sessions(tool, language))
			return true;
	return !tool->setup->info.text && !tier_is_pure(tool);
}

bool tier_has_checkpoints(const struct tool *tool)
{
	FOR_EACH_ITEM(language, json_get(tool->setup->info, "languages"))
		if (tier_keeps_sessions(tool, language) &&
		    json_is_true(json_get(language, "checkpoints")))
			return !tier_has_draft(tool);
	return false;
}

bool tier_has_background(const struct tool *tool)
{
	return tier_has_sessions(tool) && json_is_true(json_get(tool->tier, "background"));
}
