#include "mcp/tools.h"

#include "base/json_write.h"
#include "lib/reply.h"
#include "mcp/arguments.h"
#include "mcp/hosts.h"
#include "mcp/present.h"
#include "mcp/rpc.h"
#include "mcp/tier.h"

/* Claude Code cuts a description at 2048 characters. */
#define DESCRIPTION_BYTES 2040

const char *tools_write_tier(const struct setup *setup)
{
	struct tool writer = { .setup = setup };

	return tier_for_writer(&writer) ? writer.tier_name : NULL;
}

static void add_property(struct buffer *out, const struct tool *tool,
			 const struct argument *argument)
{
	json_add_raw(out, argument->name, "{");
	if (argument->type)
		json_add_text(out, "type", argument->type);
	json_add_text(out, "description", argument->description);
	if (argument->ceiling) {
		uint64_t most = tier_limit(tool, argument->ceiling);

		json_add_number(out, "minimum", 1);
		if (most)
			json_add_number(out, "maximum", most);
	}
	if (argument->constrain)
		argument->constrain(out, tool);
	buffer_puts(out, "}");
}

static void add_input_schema(struct buffer *out, const struct tool *tool)
{
	json_add_raw(out, "inputSchema", "{\"type\":\"object\",\"properties\":{");
	FOR_EACH_ROW(argument, tool->row->arguments)
		if (argument_is_offered(tool, argument))
			add_property(out, tool, argument);
	buffer_puts(out, "},\"required\":[");
	FOR_EACH_ROW(argument, tool->row->arguments)
		if (argument->required)
			json_add_text(out, NULL, argument->name);
	buffer_puts(out, "],\"additionalProperties\":false}");
}

/* Of a tier that we cannot see, the worst is assumed. A request to a host may change it. */
static void add_annotations(struct buffer *out, const struct tool *tool)
{
	bool open_world =
		!tool->applies && !tool->recalls && (!tool->tier.text || tier_has_network(tool));
	bool changes = open_world || tool->writes || tool->applies;

	json_add_raw(out, "annotations", "{");
	json_add_bool(out, "readOnlyHint", !changes);
	json_add_bool(out, "destructiveHint", changes);
	json_add_bool(out, "idempotentHint", !changes && !tier_has_draft(tool));
	json_add_bool(out, "openWorldHint", open_world);
	buffer_puts(out, "}");
}

/* Only a policy with very long lists needs the cut, and those come last. */
static void add_description(struct buffer *out, const struct buffer *whole)
{
	int size = (int)MIN(whole->size, DESCRIPTION_BYTES);

	while (size && whole->data[size] && whole->data[size] != ' ')
		size--;

	auto_free char *text = format("%.*s%s", size, whole->data, whole->data[size] ? " ..." : "");
	json_add_text(out, "description", text);
}

void tools_list(struct buffer *out, const struct setup *setup)
{
	json_add_raw(out, "tools", "[");
	FOR_EACH_ROW(row, tool_catalog) {
		auto_buffer struct buffer description = { 0 };
		struct tool tool = { .row = row, .setup = setup };

		if (!row->offer(&tool))
			continue;
		row->describe(&description, &tool);
		json_add_raw(out, NULL, "{");
		json_add_text(out, "name", row->name);
		json_add_text(out, "title", row->title);
		add_description(out, &description);
		add_input_schema(out, &tool);
		if (row->output_schema && !host_in_use()->text_only)
			json_add_raw(out, "outputSchema", row->output_schema);
		add_annotations(out, &tool);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}

int tools_call(const struct setup *setup, struct json params, struct order *order)
{
	struct json name = json_get(params, "name");

	FOR_EACH_ROW(row, tool_catalog) {
		struct tool tool = { .row = row, .setup = setup };

		if (!json_equals(name, row->name) || !row->offer(&tool))
			continue;
		if (arguments_take(&tool, json_get(params, "arguments"), order) < 0 ||
		    row->call(&tool, order) < 0)
			present_refusal(&order->answer, "bad_request", order->why_not.data);
		return 0;
	}
	buffer_printf(&order->why_not, "there is no tool '%.64s'", label_of(name).text);
	return -ENOENT;
}

void order_free(struct order *order)
{
	buffer_free(&order->request);
	buffer_free(&order->closing);
	buffer_free(&order->answer);
	buffer_free(&order->why_not);
	buffer_free(&order->files);
	buffer_free(&order->remarks);
	buffer_free(&order->tidied);
}
