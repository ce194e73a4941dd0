#include "policy/grant.h"

bool identity_in_group(const struct identity *who, gid_t gid)
{
	for (size_t i = 0; i < who->group_count; i++)
		if (who->groups[i] == gid)
			return true;
	return who->gid == gid;
}

bool grant_applies(const struct section *section, const struct identity *who)
{
	if (section->kind == IN_USER)
		return section->id == NO_ID ? same(section->name, who->name)
					    : section->id == who->uid;
	return identity_in_group(who, section->id) ||
	       (who->honorary_group && same(section->name, who->honorary_group));
}

/* Whether `name` is in a list after the section's lines for it, given whether it was before. */
static bool listed(bool was, const struct section *section, enum key key, const char *language,
		   const char *name, const char *or_name)
{
	for (const struct setting *s = section ? section->settings : NULL; s; s = s->next)
		if (s->key == key && same(s->language ?: "", language))
			was = (was && s->append) || value_find(&s->value, name) ||
			      value_find(&s->value, or_name) || value_find(&s->value, "*");
	return was;
}

/*
 * Each group is judged by itself, with the user's section over it. Uniting the lists first would
 * let one group's languages use another group's tiers.
 */
static bool granted_by(const struct section *group, const struct section *user,
		       const struct profile *profile)
{
	const struct section *sections[] = { group, user };
	const struct value *extends = &profile->language->values[KEY_EXTENDS];
	const char *name = profile->language->name, *tier = profile->tier->name;
	const char *parent = extends->count ? extends->items[0].text : name;
	const struct section *first = group ?: user;
	/* Without the key it has them all. With only `+=`, it has those that are named. */
	bool has_language = !first || !first->values[KEY_LANGUAGES].rule, has_tier = false;

	for (size_t i = 0; i < COUNT(sections); i++) {
		has_language = listed(has_language, sections[i], KEY_LANGUAGES, "", name, parent);
		has_tier = listed(has_tier, sections[i], KEY_TIERS, "", tier, tier);
		has_tier = listed(has_tier, sections[i], KEY_TIERS, parent, tier, tier);
		has_tier = listed(has_tier, sections[i], KEY_TIERS, name, tier, tier);
	}
	return has_language && has_tier;
}

static const struct section *user_section(const struct policy *policy, const struct identity *who)
{
	FOR_EACH_SECTION(user, policy, IN_USER)
		if (grant_applies(user, who))
			return user;
	return NULL;
}

const struct section *grant_naming(const struct policy *policy, const struct identity *who)
{
	const struct section *found = user_section(policy, who);

	FOR_EACH_SECTION(group, policy, IN_GROUP)
		if (!found && grant_applies(group, who) && group->values[KEY_TIERS].rule)
			found = group;
	return found;
}

const struct section *grant_doubt(const struct policy *policy, const struct identity *who)
{
	/* A section for the uid itself shows that the administrator knows who that is. */
	if (!policy->has_unknown_users || *who->name || user_section(policy, who))
		return NULL;
	FOR_EACH_SECTION(user, policy, IN_USER)
		for (const struct setting *s = user->settings; s && user->id == NO_ID; s = s->next)
			if (!s->append && s->drop_in)
				return user;
	return NULL;
}

const struct profile *grant_profile(const struct policy *policy, const struct identity *who,
				    const struct section *language, const struct section *tier)
{
	const struct profile *profile = policy_profile(policy, language, tier);
	const struct section *user = user_section(policy, who);
	bool in_a_group = false;

	if (!profile)
		return NULL;
	FOR_EACH_SECTION(group, policy, IN_GROUP) {
		/* A section that only sets a quota grants nothing, and widens nothing. */
		if (!grant_applies(group, who) ||
		    !(group->values[KEY_LANGUAGES].rule || group->values[KEY_TIERS].rule ||
		      granted_by(group, NULL, profile)))
			continue;
		if (granted_by(group, user, profile))
			return profile;
		in_a_group = true;
	}
	return !in_a_group && granted_by(NULL, user, profile) ? profile : NULL;
}

bool grant_any(const struct policy *policy, const struct identity *who,
	       const struct section *language)
{
	for (const struct profile *profile = policy->profiles; profile; profile = profile->next)
		if (grant_profile(policy, who, language ?: profile->language, profile->tier))
			return true;
	return false;
}

bool grant_any_in_tier(const struct policy *policy, const struct identity *who,
		       const struct section *tier)
{
	FOR_EACH_SECTION(language, policy, IN_LANGUAGE)
		if (grant_profile(policy, who, language, tier))
			return true;
	return false;
}

const struct section *grant_default_tier(const struct policy *policy, const struct identity *who,
					 const struct section *language)
{
	const struct value *own = grant_value(policy, who, KEY_DEFAULT_TIER);
	const struct section *chosen =
		own ? policy_section(policy, IN_TIER, own->text, NULL) : NULL;

	if (chosen && grant_profile(policy, who, language, chosen))
		return chosen;
	FOR_EACH_SECTION(tier, policy, IN_TIER) {
		const struct profile *profile = grant_profile(policy, who, language, tier);

		if (profile && value_find(&profile->values[KEY_DEFAULT_TIER], tier->name))
			return tier;
	}
	return NULL;
}

bool grant_database(const struct section *database, const struct identity *who)
{
	/* Loading has turned these names into numbers. */
	FOR_EACH_ITEM(user, &database->values[KEY_USERS])
		if (policy_id(IN_USER, user->text) == who->uid)
			return true;
	FOR_EACH_ITEM(group, &database->values[KEY_GROUPS])
		if (identity_in_group(who, policy_id(IN_GROUP, group->text)))
			return true;
	return !database->values[KEY_USERS].rule && !database->values[KEY_GROUPS].rule;
}

struct names grant_names(const struct policy *policy, const struct identity *who,
			 enum section_kind kind, const struct section *language)
{
	struct names names = { "" };

	FOR_EACH_SECTION(section, policy, kind) {
		size_t used = strlen(names.text);

		if (kind == IN_LANGUAGE   ? grant_any(policy, who, section)
		    : kind == IN_DATABASE ? grant_database(section, who)
					  : grant_profile(policy, who, language, section) != NULL)
			format_into(names.text + used, sizeof(names.text) - used, "%s%s",
				    used ? ", " : "", section->name);
	}
	return names;
}

const struct value *grant_value(const struct policy *policy, const struct identity *who,
				enum key key)
{
	const struct section *user = user_section(policy, who);
	const struct value *highest = NULL;

	if (user && user->values[key].rule)
		return &user->values[key];
	FOR_EACH_SECTION(group, policy, IN_GROUP) {
		const struct value *value = &group->values[key];

		if (value->rule && grant_applies(group, who) &&
		    (!highest || value->number > highest->number))
			highest = value;
	}
	return highest;
}

bool grant_is_overridden(const struct policy *policy, const struct identity *who,
			 const struct section *section, const struct setting *setting)
{
	const struct section *user = user_section(policy, who);

	if (policy_keys[setting->key].type < NAMES)
		return grant_value(policy, who, setting->key)->rule != setting->value.rule;
	for (const struct setting *s = user && user != section ? user->settings : NULL; s;
	     s = s->next)
		if (s->key == setting->key && !s->append &&
		    (!s->language || same(s->language, setting->language ?: "")))
			return true;
	return false;
}
