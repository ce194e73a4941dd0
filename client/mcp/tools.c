#include "mcp/tools.h"

#include "base/json_write.h"
#include "lib/reply.h"
#include "mcp/present.h"
#include "mcp/rpc.h"
#include "mcp/tier.h"

#define FOR_EACH_ROW(row, table) for (typeof(*(table)) *row = (table); row->name; row++)

const char *tools_write_tier(const struct setup *setup)
{
	struct tool writer = { .setup = setup };

	return tier_for_writer(&writer) ? writer.tier_name : NULL;
}

static bool is_offered(const struct tool *tool, const struct argument *argument)
{
	return !argument->offered || argument->offered(tool);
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
		if (is_offered(tool, argument))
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
	bool open_world = !tool->applies && (!tool->tier.text || tier_has_network(tool));
	bool changes = open_world || tool->writes || tool->applies;

	json_add_raw(out, "annotations", "{");
	json_add_bool(out, "readOnlyHint", !changes);
	json_add_bool(out, "destructiveHint", changes);
	json_add_bool(out, "idempotentHint", !changes && !tier_has_draft(tool));
	json_add_bool(out, "openWorldHint", open_world);
	buffer_puts(out, "}");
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
		json_add_text(out, "description", description.data);
		add_input_schema(out, &tool);
		json_add_raw(out, "outputSchema", row->output_schema);
		add_annotations(out, &tool);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}

/* Models fill the arguments that they do not need with "", or with the default. */
static bool is_left_out(const struct argument *argument, struct json value)
{
	return json_type(value) == JSON_NULL ||
	       (argument->may_be_blank && json_equals(value, "")) ||
	       (argument->usual && json_equals(value, argument->usual));
}

static int take_argument(const struct tool *tool, struct json key, struct json value,
			 struct order *order)
{
	FOR_EACH_ROW(argument, tool->row->arguments) {
		if (!json_equals(key, argument->name))
			continue;
		if (is_left_out(argument, value))
			return 0;
		if (argument->take)
			return argument->take(tool, value, order);
		rpc_add_json(&order->request, argument->name, value);
		return 0;
	}
	buffer_printf(&order->why_not,
		      "there is no argument '%.64s'; %s takes:", label_of(key).text,
		      tool->row->name);
	FOR_EACH_ROW(argument, tool->row->arguments)
		if (is_offered(tool, argument))
			buffer_printf(&order->why_not, " %s", argument->name);
	return -EINVAL;
}

static int take_arguments(const struct tool *tool, struct json given, struct order *order)
{
	const char *lead = " with";

	if (json_type(given) == JSON_OBJECT || (json_type(given) == JSON_NULL && tool->applies)) {
		for (struct json key, value = { 0 };
		     json_type(given) == JSON_OBJECT && json_next(given, &key, &value);)
			TRY(take_argument(tool, key, value, order));
		return 0;
	}
	buffer_puts(&order->why_not, "the arguments must be an object");
	FOR_EACH_ROW(argument, tool->row->arguments) {
		if (!argument->required)
			continue;
		buffer_printf(&order->why_not, "%s '%s'", lead, argument->name);
		lead = " and";
	}
	return -EINVAL;
}

int tools_call(const struct setup *setup, struct json params, struct order *order)
{
	struct json name = json_get(params, "name");

	FOR_EACH_ROW(row, tool_catalog) {
		struct tool tool = { .row = row, .setup = setup };

		if (!json_equals(name, row->name) || !row->offer(&tool))
			continue;
		order->arguments = json_get(params, "arguments");
		if (take_arguments(&tool, order->arguments, order) < 0 ||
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
}
