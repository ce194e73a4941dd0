#include "policy/export.h"

#include "wire/facts.h"

static void add_value(struct buffer *out, enum key key, const struct value *value,
		      const char *language)
{
	if (!value->rule)
		return;
	row_add(out, FACT_VALUE, DECIMAL(key), value->rule, DECIMAL(value->number), value->text,
		language, DECIMAL(value->count));
	FOR_EACH_ITEM(item, value)
		row_add(out, FACT_ITEM, item->text, item->rule);
}

/* Only the keys that the table marks as offered, unless `all`. */
static void add_values(struct buffer *out, const struct value *values, bool all)
{
	for (enum key key = 0; key < KEY_COUNT; key++)
		if (all || policy_keys[key].offered)
			add_value(out, key, &values[key], NULL);
}

static void add_language(struct buffer *out, struct policy *policy, const struct identity *who,
			 const struct section *language, runtime_check *missing)
{
	const struct section *usual = grant_default_tier(policy, who, language);

	row_add(out, FACT_LANGUAGE, language->name, usual ? usual->name : "");
	add_values(out, language->values, false);
	FOR_EACH_SECTION(tier, policy, IN_TIER) {
		const struct profile *profile = grant_profile(policy, who, language, tier);

		if (!profile)
			continue;
		/* Looking for the runtime is slow, and matters for one tier alone. */
		usual = usual ?: tier;
		row_add(out, FACT_PROFILE, language->name, tier->name, DECIMAL(!!profile->wall),
			DECIMAL(tier == usual && missing(policy, profile)));
		add_values(out, profile->values, false);
	}
}

void export_offer(struct buffer *out, struct policy *policy, const struct identity *who,
		  runtime_check *missing)
{
	FOR_EACH_SECTION(language, policy, IN_LANGUAGE)
		if (grant_any(policy, who, language))
			add_language(out, policy, who, language, missing);
	FOR_EACH_SECTION(tier, policy, IN_TIER)
		if (!*tier->language && grant_any_in_tier(policy, who, tier))
			row_add(out, FACT_TIER, tier->name);
	FOR_EACH_SECTION(database, policy, IN_DATABASE) {
		if (!grant_database(database, who))
			continue;
		row_add(out, FACT_DATABASE, database->name);
		add_values(out, database->values, false);
	}
}

void export_rules(struct buffer *out, const struct policy *policy, const struct identity *who,
		  const struct section *language, const struct section *tier)
{
	FOR_EACH_SECTION(section, policy, IN_GRANT)
		for (const struct setting *s = section->settings; s; s = s->next)
			if (s->effective && grant_applies(section, who) &&
			    !grant_is_overridden(policy, who, section, s))
				add_value(out, s->key, &s->value, s->language);
	for (const struct profile *p = policy->profiles; p; p = p->next) {
		if ((tier && p->tier != tier) ||
		    grant_profile(policy, who, language ?: p->language, p->tier) != p)
			continue;
		row_add(out, FACT_PROFILE, (language ?: p->language)->name, p->tier->name);
		add_values(out, p->values, true);
	}
}
