#include "mcp/arguments.h"

#include <cmark.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "mcp/rpc.h"
#include "policy/spelling.h"

#define BLANKS " \t\r\n"
#define MAX_IGNORED 8

/* To ignore one of these, or a name that is like one, would run something other than was meant. */
static const char *const meaningful[] = {
	"tier",   "workspace", "project", "mounts",          "cwd",     "workdir",  "working_dir",
	"env",    "args",      "argv",    "files",           "op",      "patch",    "timeout",
	"memory", "cpu_limit", "cases",   "compile_timeout", "network", "packages",
};

/* What hosts add to every call, besides names that start with _ or end in Id. */
static const char *const added_by_hosts[] = { "action", "chatInput", "tool" };

bool argument_is_offered(const struct tool *tool, const struct argument *argument)
{
	return !argument->offered || argument->offered(tool);
}

static bool is_closing_fence(const char *line, char mark, size_t length)
{
	size_t count = strspn(line, (char[]){ mark, '\0' });

	return count >= length && !line[count + strspn(line + count, BLANKS)];
}

bool argument_unfence(struct json code, struct buffer *out)
{
	auto_buffer struct buffer text = { 0 };

	if (json_string(code, &text) < 0 || !text.size || strlen(text.data) != text.size)
		return false;

	const char *start = text.data + strspn(text.data, BLANKS), *last = text.data + text.size;
	if (!starts_with(start, "```") && !starts_with(start, "~~~"))
		return false;
	while (strchr(BLANKS, last[-1]))
		last--;
	while (last > start && last[-1] != '\n')
		last--;
	/* CommonMark also takes a fence that is never closed, but that code may be cut short. */
	if (last == start || !is_closing_fence(last + strspn(last, " "), *start,
					       strspn(start, (char[]){ *start, '\0' })))
		return false;

	cmark_node *root = must(cmark_parse_document(text.data, text.size, 0));
	cmark_node *block = cmark_node_first_child(root);
	bool whole = cmark_node_get_type(block) == CMARK_NODE_CODE_BLOCK && !cmark_node_next(block);
	if (whole)
		json_add_text(out, "code", cmark_node_get_literal(block));
	cmark_node_free(root);
	return whole;
}

static bool is_empty(struct json value)
{
	int64_t number;

	if (json_type(value) >= JSON_ARRAY)
		return !json_next(value, NULL, &(struct json){ 0 });
	return json_equals(value, "") || (json_integer(value, &number) == 0 && number == 0);
}

/* Models fill the arguments that they do not need with "" or 0, or with the default. */
static bool is_left_out(const struct tool *tool, const struct argument *argument, struct json value)
{
	bool any_value = !argument->type && argument_is_offered(tool, argument);

	return json_type(value) == JSON_NULL ||
	       (!argument->required && !any_value && is_empty(value)) ||
	       (argument->usual && same(label_of(value).text, argument->usual));
}

static enum json_type type_of(const struct argument *argument)
{
	const char *type = argument->type ?: "string";

	return same(type, "integer")   ? JSON_NUMBER
	       : same(type, "boolean") ? JSON_BOOL
	       : same(type, "array")   ? JSON_ARRAY
				       : JSON_STRING;
}

/* Reads "5000", "true" and "[...]" as what they spell, and a lone string as a list of one. */
static struct json retype(const struct argument *argument, struct json value, struct buffer *store)
{
	enum json_type wanted = type_of(argument);
	struct json spelled;

	if (wanted == JSON_STRING || json_string(value, store) < 0 || !store->size)
		return value;
	if (json_parse(store->data, store->size, &spelled, NULL) == 0 &&
	    json_type(spelled) == wanted) {
		for (char *at = store->data; (at = strpbrk(at, "\r\n"));)
			*at = ' ';
		return spelled;
	}
	if (wanted != JSON_ARRAY)
		return value;
	buffer_free(store);
	buffer_printf(store, "[%.*s]", (int)value.size, value.text);
	return (struct json){ store->data, store->size };
}

static bool is_like(const char *name, const char *known)
{
	struct spelling nearest = { 0 };
	size_t shared = MIN(strlen(name), strlen(known));

	spelling_consider(&nearest, name, known);
	return (*nearest.hint && nearest.distance * 3 <= strlen(name)) ||
	       (shared >= 3 && strncasecmp(name, known, shared) == 0);
}

static bool looks_like_ours(const struct tool *tool, const char *name)
{
	FOR_EACH_ROW(argument, tool->row->arguments)
		if (is_like(name, argument->name))
			return true;
	for (size_t i = 0; i < COUNT(meaningful); i++)
		if (is_like(name, meaningful[i]))
			return true;
	return false;
}

static bool is_the_hosts(const char *name)
{
	const char *ending = name + MAX(strlen(name), 2) - 2;

	for (size_t i = 0; i < COUNT(added_by_hosts); i++)
		if (same(name, added_by_hosts[i]))
			return true;
	return *name == '_' || same(ending, "Id") || same(ending, "ID");
}

static int pass_over(const struct tool *tool, const char *name, struct order *order)
{
	if (is_the_hosts(name))
		return 0;
	if (!looks_like_ours(tool, name)) {
		if (order->ignored++ < MAX_IGNORED)
			buffer_printf(&order->remarks,
				      "There is no argument '%.64s', so it was ignored.\n", name);
		return 0;
	}
	buffer_printf(&order->why_not, "there is no argument '%.64s'; %s takes:", name,
		      tool->row->name);
	FOR_EACH_ROW(argument, tool->row->arguments)
		if (argument_is_offered(tool, argument))
			buffer_printf(&order->why_not, " %s", argument->name);
	return -EINVAL;
}

static const struct argument *argument_named(const struct tool *tool, struct json key)
{
	FOR_EACH_ROW(argument, tool->row->arguments)
		if (json_equals(key, argument->name))
			return argument;
	return NULL;
}

static int tidy(const struct tool *tool, struct json given, struct order *order)
{
	buffer_puts(&order->tidied, "{");
	for (struct json key, raw = { 0 }; json_next(given, &key, &raw);) {
		const struct argument *argument = argument_named(tool, key);
		auto_buffer struct buffer store = { 0 };

		if (!argument) {
			TRY(pass_over(tool, label_of(key).text, order));
			continue;
		}

		struct json value = retype(argument, raw, &store);
		if (!is_left_out(tool, argument, value) &&
		    !(argument->tidy && argument->tidy(value, &order->tidied)))
			rpc_add_json(&order->tidied, argument->name, value);
	}
	buffer_puts(&order->tidied, "}");
	order->arguments = (struct json){ order->tidied.data, order->tidied.size };
	return 0;
}

static int check_required(const struct tool *tool, struct json given, struct order *order)
{
	bool object = json_type(given) == JSON_OBJECT;
	struct buffer *why = &order->why_not;

	if (!object && json_type(given) != JSON_NULL)
		buffer_puts(why, "the arguments must be an object");
	FOR_EACH_ROW(argument, tool->row->arguments) {
		if (!argument->required || json_get(order->arguments, argument->name).text)
			continue;
		buffer_puts(why, !why->size                ? "the arguments must be an object with"
				 : strchr(why->data, '\'') ? " and"
							   : " with");
		buffer_printf(why, " '%s'", argument->name);
	}
	return why->size ? -EINVAL : 0;
}

int arguments_take(const struct tool *tool, struct json given, struct order *order)
{
	TRY(tidy(tool, json_type(given) == JSON_OBJECT ? given : (struct json){ 0 }, order));
	TRY(check_required(tool, given, order));
	for (struct json key, value = { 0 }; json_next(order->arguments, &key, &value);) {
		const struct argument *argument = argument_named(tool, key);

		if (argument->take)
			TRY(argument->take(tool, value, order));
		else
			rpc_add_json(&order->request, argument->name, value);
	}
	return 0;
}
