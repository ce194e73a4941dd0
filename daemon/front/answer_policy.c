/* `info` and `policy`: what policy offers a caller, and the lines that say so. */
#include "front/answer.h"

#include "base/json_write.h"
#include "wire/ask.h"

#define PROTOCOL_VERSION 1

/* A value's row, and what follows it. Zeroed, the key is not set. */
struct value {
	const char *rule, *text;
	uint64_t number, count;
	struct rows items;
};

/* A heading's row, with its values. */
struct entry {
	struct row row;
	struct value values[KEY_COUNT];
};

static struct value value_of(const struct row *row, struct rows after)
{
	return (struct value){ row->text[1], row->text[3], row_number(row, 2), row_number(row, 5),
			       after };
}

/* Moves on to the next heading of a type. With `nested`, it stops at a heading of any other. */
static bool next_entry(struct rows *facts, enum fact type, bool nested, struct entry *entry)
{
	struct row row;

	do {
		if (!row_next(facts, &row) || (nested && row.type != type))
			return false;
	} while (row.type != type);
	*entry = (struct entry){ .row = row };
	for (struct rows rest = *facts;
	     row_next(&rest, &row) && (row.type == FACT_VALUE || row.type == FACT_ITEM);
	     *facts = rest)
		if (row.type == FACT_VALUE)
			entry->values[row_number(&row, 0)] = value_of(&row, rest);
	return true;
}

static const char *first_item(struct value list)
{
	struct row item;

	return list.count && row_next(&list.items, &item) ? item.text[0] : "";
}

static void add_items(struct buffer *out, const char *key, struct value list)
{
	json_add_raw(out, key, "[");
	for (struct row item; list.count-- && row_next(&list.items, &item);)
		json_add_text(out, NULL, item.text[0]);
	buffer_puts(out, "]");
}

static void add_limit(struct buffer *out, const char *name, const struct value *value,
		      uint64_t unit)
{
	if (value->rule)
		json_add_number(out, name, value->number / unit);
}

static void add_limits(struct buffer *out, const struct entry *profile)
{
	const struct value *values = profile->values;
	char name[NAME_SIZE];

	json_add_raw(out, profile->row.text[1], "{");
	FOR_EACH_FIELD(field) {
		if (field->type != FIELD_COUNT || !field->ops)
			continue;
		add_limit(out, field->name, &values[field->usual], field->unit);
		add_limit(out, FORMAT(name, "max_%s", field->name), &values[field->ceiling],
			  field->unit);
	}
	add_limit(out, "code_bytes", &values[KEY_MAX_CODE], 1);
	add_limit(out, "output_bytes", &values[KEY_MAX_OUTPUT], 1);
	if (row_number(&profile->row, 2)) {
		add_limit(out, "output_lines", &values[KEY_MAX_OUTPUT_LINES], 1);
		add_limit(out, "value_bytes", &values[KEY_MAX_VALUE], 1);
	}
	buffer_puts(out, "}");
}

/* `facts` start at the language's profiles. */
static void add_language(struct buffer *out, const struct entry *language, struct rows facts)
{
	const char *default_tier = language->row.text[1];
	auto_buffer struct buffer limits = { 0 };
	struct entry profile, usual = { 0 };

	json_add_raw(out, NULL, "{");
	json_add_text(out, "name", language->row.text[0]);
	add_items(out, "aliases", language->values[KEY_ALIASES]);
	add_items(out, "extensions", language->values[KEY_EXTENSIONS]);
	for (enum key key = KEY_EXTENDS; key <= KEY_ENGINE; key++)
		if (language->values[key].count)
			json_add_text(out, policy_keys[key].name,
				      first_item(language->values[key]));
	json_add_raw(out, "tiers", "[");
	while (next_entry(&facts, FACT_PROFILE, true, &profile)) {
		if (!limits.size || same(profile.row.text[1], default_tier))
			usual = profile;
		json_add_text(out, NULL, profile.row.text[1]);
		add_limits(&limits, &profile);
	}
	buffer_printf(out, "],\"limits\":{%s}", limits.data ?: "");
	if (*default_tier)
		json_add_text(out, "default_tier", default_tier);
	bool missing = !limits.size || row_number(&usual.row, 3);
	json_add_bool(out, "available", !missing);
	json_add_bool(out, "sessions",
		      usual.values[KEY_SESSION].count && !row_number(&usual.row, 2));
	json_add_bool(out, "checkpoints",
		      usual.values[KEY_SESSION].count && usual.values[KEY_ROLLBACK].number &&
			      !row_number(&usual.row, 2));
	add_items(out, "formats", usual.values[KEY_FORMATS]);
	json_add_bool(out, "compiled", usual.values[KEY_COMPILE].count);
	if (missing)
		json_add_text(out, "install", usual.values[KEY_INSTALL].text ?: "");
	buffer_puts(out, "}");
}

/* Rights may differ by language, so this gives the widest that the caller has in the tier. */
static void add_tier(struct buffer *out, const char *name, struct rows facts)
{
	struct value hosts = { 0 };
	uint64_t workspace = 0, databases = 0;
	bool pure = true, background = false;

	for (struct entry profile; next_entry(&facts, FACT_PROFILE, false, &profile);) {
		if (!same(profile.row.text[1], name))
			continue;
		if (profile.values[KEY_ALLOW_HOSTS].count > hosts.count)
			hosts = profile.values[KEY_ALLOW_HOSTS];
		pure &= row_number(&profile.row, 2);
		background |= profile.values[KEY_BACKGROUND].number;
		workspace = MAX(workspace, profile.values[KEY_WORKSPACE].number);
		databases = MAX(databases, profile.values[KEY_DATABASES].number);
	}
	json_add_raw(out, NULL, "{");
	json_add_text(out, "name", name);
	json_add_text(out, "workspace", policy_keys[KEY_WORKSPACE].choices[workspace]);
	json_add_text(out, "databases", policy_keys[KEY_DATABASES].choices[databases]);
	add_items(out, "allow_hosts", hosts);
	json_add_bool(out, "pure", pure);
	json_add_bool(out, "background", background);
	buffer_puts(out, "}");
}

void answer_info(struct buffer *out, struct rows facts)
{
	struct entry entry;

	json_add_number(out, "protocol", PROTOCOL_VERSION);
	json_add_text(out, "version", SNIP_VERSION);
	json_add_raw(out, "languages", "[");
	for (struct rows rest = facts; next_entry(&rest, FACT_LANGUAGE, false, &entry);)
		add_language(out, &entry, rest);
	buffer_puts(out, "],\"tiers\":[");
	FOR_EACH_ROW(tier, facts, FACT_TIER)
		add_tier(out, tier.text[0], facts);
	buffer_puts(out, "],\"databases\":[");
	for (struct rows rest = facts; next_entry(&rest, FACT_DATABASE, false, &entry);) {
		json_add_raw(out, NULL, "{");
		json_add_text(out, "name", entry.row.text[0]);
		json_add_text(out, "engine", first_item(entry.values[KEY_ENGINE]));
		json_add_bool(out, "writable", entry.values[KEY_WRITABLE].number);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}

static void add_rule(struct buffer *out, const char *key, const char *value, const char *rule)
{
	json_add_raw(out, NULL, "{");
	json_add_text(out, "key", key);
	json_add_text(out, "value", value);
	json_add_text(out, "rule", rule);
	buffer_puts(out, "}");
}

/* A list has a rule for each line that added to it. */
static void add_rules(struct buffer *out, const struct row *row, struct rows after)
{
	struct value value = value_of(row, after);
	auto_buffer struct buffer line = { 0 };
	const char *rule = value.rule;
	char key[2 * NAME_SIZE];

	FORMAT(key, "%s%s%s", policy_keys[row_number(row, 0)].name, *row->text[4] ? "." : "",
	       row->text[4]);
	for (struct row item; value.count-- && row_next(&value.items, &item); rule = item.text[1]) {
		if (line.size && !same(item.text[1], rule)) {
			add_rule(out, key, line.data, rule);
			buffer_free(&line);
		}
		buffer_printf(&line, "%s%s", line.size ? " " : "", item.text[0]);
	}
	add_rule(out, key, line.data ?: value.text, rule);
}

void answer_policy(struct buffer *out, struct rows facts)
{
	bool in_profile = false;

	json_add_raw(out, "access", "[");
	for (struct row row; row_next(&facts, &row);) {
		if (row.type == FACT_VALUE)
			add_rules(out, &row, facts);
		if (row.type != FACT_PROFILE)
			continue;
		buffer_puts(out, in_profile ? "]},{" : "],\"profiles\":[{");
		json_add_text(out, "language", row.text[0]);
		json_add_text(out, "tier", row.text[1]);
		json_add_raw(out, "rules", "[");
		in_profile = true;
	}
	buffer_puts(out, in_profile ? "]}]" : "],\"profiles\":[]");
}
