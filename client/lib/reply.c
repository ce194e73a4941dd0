#include "lib/reply.h"

#include <strings.h>

static void spell(struct buffer *out, struct json value)
{
	if (json_type(value) == JSON_ARRAY) {
		FOR_EACH_ITEM(item, value) {
			buffer_puts(out, out->size ? " " : "");
			spell(out, item);
		}
	} else if (json_type(value) != JSON_NULL && json_string(value, out) < 0) {
		buffer_add(out, value.text, value.size);
	}
}

struct label label_of(struct json value)
{
	auto_buffer struct buffer text = { 0 };
	struct label label;

	spell(&text, value);
	FORMAT(label.text, "%s", text.size ? text.data : "");
	return label;
}

struct label reply_label(struct json object, const char *name)
{
	return label_of(json_get(object, name));
}

uint64_t reply_number(struct json object, const char *name)
{
	int64_t number;

	return json_integer(json_get(object, name), &number) == 0 ? (uint64_t)MAX(number, 0) : 0;
}

struct json reply_named(struct json array, const char *name)
{
	FOR_EACH_ITEM(item, array)
		if (strcasecmp(reply_label(item, "name").text, name) == 0)
			return item;
	return (struct json){ 0 };
}

bool reply_lists(struct json array, const char *text)
{
	FOR_EACH_ITEM(item, array)
		if (strcasecmp(label_of(item).text, text) == 0)
			return true;
	return false;
}

struct json info_language(struct json info, const char *name)
{
	struct json languages = json_get(info, "languages"), named = reply_named(languages, name);
	bool extension = name[0] == '.';

	if (named.text)
		return named;
	FOR_EACH_ITEM(language, languages)
		if (reply_lists(json_get(language, extension ? "extensions" : "aliases"),
				name + extension))
			return language;
	return (struct json){ 0 };
}

struct json info_tier(struct json info, const char *name)
{
	return reply_named(json_get(info, "tiers"), name);
}

bool info_can_recover(struct json info, const char *language, const char *tier, bool workspace)
{
	struct json entry = info_language(info, language);
	struct json rights =
		info_tier(info, *tier ? tier : reply_label(entry, "default_tier").text);

	return json_is_true(json_get(entry, "checkpoints")) &&
	       !(workspace && json_equals(json_get(rights, "workspace"), "draft"));
}
