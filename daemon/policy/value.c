/* Turns the text of one setting into a number or a list, and says what is wrong with it. */
#include "policy/policy.h"

#include <ctype.h>
#include <strings.h>

#include "base/units.h"
#include "policy/filter.h"
#include "policy/hosts.h"
#include "policy/spelling.h"

static struct quantity spell(const struct key_type *key, uint64_t number)
{
	struct quantity plain;

	if (key->type == SIZE)
		return size_text(number);
	if (key->type == TIME)
		return duration_text(number);
	FORMAT(plain.text, "%.10g", (double)number / (key->type == THOUSANDTHS ? 1000 : 1));
	return plain;
}

static void parse_quantity(struct policy *policy, const struct key_type *key, struct value *value)
{
	static const char *const examples[] = {
		[SIZE] = "a size such as 512M",
		[TIME] = "a time such as 500ms, 10s or 1min",
		[NUMBER] = "a whole number",
		[THOUSANDTHS] = "a number such as 2 or 0.5",
	};
	int r = key->type == SIZE ? parse_size(value->text, &value->number)
		: key->type == TIME
			? parse_duration(value->text, &value->number)
			: parse_number(value->text, key->type == NUMBER ? 1 : 1000, &value->number);

	if (r < 0 && r != -ERANGE)
		policy_error(policy, value->rule, "%s: '%s' %s; expected %s", key->name,
			     value->text, r == -EDOM ? "has no unit" : "is not understood",
			     examples[key->type]);
	else if (r < 0 || value->number < key->least || value->number > key->most)
		policy_error(policy, value->rule, "%s: '%s' is not between %s and %s", key->name,
			     value->text, spell(key, key->least).text, spell(key, key->most).text);
}

static void parse_choice(struct policy *policy, const struct key_type *key, struct value *value)
{
	const char *choices = key->choices[0];

	for (size_t i = 0; key->choices[i]; i++) {
		value->number = i;
		if (strcasecmp(value->text, key->choices[i]) == 0)
			return;
		if (i)
			choices = policy_format(policy, "%s, %s", choices, key->choices[i]);
	}
	value->number = 0;
	policy_error(policy, value->rule, "%s: '%s' is not one of %s", key->name, value->text,
		     choices);
}

static bool is_absolute(const char *path)
{
	return path[0] == '/' && (!path[1] || path_is_plain(path + 1));
}

/* Returns what an item of this key should have been, or NULL if `item` is one. */
static const char *item_fault(enum key key, char *item)
{
	enum value_type type = policy_keys[key].type;
	struct call_rule call;
	char *colon = strstr(item, key == KEY_SYSTEM ? ":/" : ":");

	if (type == PATH || type == PATHS || type == SUBPATHS || type == MOUNTS)
		for (size_t length = strlen(item); length > 1 && item[length - 1] == '/';)
			item[--length] = '\0';
	switch (type) {
	case NAME:
	case NAMES:
	case MODULES:
		if ((key == KEY_EXTENSIONS || key == KEY_OPENS) && *item == '.')
			memmove(item, item + 1, strlen(item));
		return spelling_is_name(item) || (key == KEY_LANGUAGES && same(item, "*"))
			       ? NULL
			       : "a name of " SPELLING_OF_NAMES;
	case CALLS:
		/* No list can allow a call that has no name here, so it is absent anyway. */
		if (key == KEY_ABSENT)
			return spelling_is_name(item) ? NULL : "the bare name of a system call";
		if (filter_parse_rule(item, &call) < 0)
			return "a system call that snipd or libseccomp knows, with any conditions "
			       "as :0&0xff=1";
		return call.count && key != KEY_ALLOW ? "a bare name; only allow takes conditions"
						      : NULL;
	case MOUNTS:
		if (colon) {
			auto_free char *source = must(strndup(item, (size_t)(colon - item)));

			return is_absolute(source) && is_absolute(colon + 1)
				       ? NULL
				       : "PATH or PATH:INSIDE, both absolute";
		}
		/* fall through */
	case PATH:
	case PATHS:
		if (key == KEY_NEEDS && spelling_is_name(item))
			return NULL;
		return is_absolute(item) ? NULL : "an absolute path with no . or .. in it";
	case SUBPATHS:
		return path_is_plain(item) ? NULL : "a relative path with no . or .. in it";
	case HOSTS:
		return hosts_item_fault(item);
	case VARIABLES:
		return *item != '=' && strchr(item, '=') ? NULL : "NAME=value";
	default:
		return NULL;
	}
}

/* Copies the item at `*text` without its quotes, and moves past it. */
static bool take_item(const char **text, const char *separators, char *item)
{
	char quote = '\0';

	for (; **text && (quote || !strchr(separators, **text)); (*text)++) {
		if (**text == quote)
			quote = '\0';
		else if (!quote && strchr("\"'", **text))
			quote = **text;
		else
			*item++ = **text;
	}
	*item = '\0';
	return !quote;
}

static void parse_items(struct policy *policy, enum key key, struct value *value)
{
	const struct key_type *type = &policy_keys[key];
	const char *separators = type->type < NAMES ? "" : type->type < WORDS ? " \t," : " \t";
	size_t length = strlen(value->text);
	char *item = policy_alloc(policy, length + 1);

	value->items = policy_alloc(policy, (length / 2 + 1) * sizeof(*value->items));
	for (const char *at = value->text; *(at += strspn(at, separators));) {
		if (!take_item(&at, separators, item)) {
			policy_error(policy, value->rule, "%s: a quote is not closed", type->name);
			return;
		}
		/* "/a, /b" is two paths, as anyone would read it. */
		size_t size = strlen(item);
		if (type->type >= PATHS && type->type <= MOUNTS && size && item[size - 1] == ',')
			item[size - 1] = '\0';

		const char *expected = item_fault(key, item);
		if (expected)
			policy_error(policy, value->rule, "%s: '%s' is not %s", type->name, item,
				     expected);
		else
			value->items[value->count++] = (struct item){ item, value->rule };
		item += size + 1;
	}
}

void value_parse(struct policy *policy, enum key key, struct value *value)
{
	const struct key_type *type = &policy_keys[key];

	size_t length = strlen(value->text);

	if (type->type <= TEXT && length > 1 && strchr("\"'", *value->text) &&
	    strchr(value->text + 1, *value->text) == value->text + length - 1)
		value->text = policy_format(policy, "%.*s", (int)length - 2, value->text + 1);
	if (type->type <= THOUSANDTHS) {
		parse_quantity(policy, type, value);
	} else if (type->type == CHOICE) {
		parse_choice(policy, type, value);
	} else if (type->type != TEXT) {
		parse_items(policy, key, value);
		if (type->type < NAMES && value->count)
			value->text = value->items[0].text;
	}
}
