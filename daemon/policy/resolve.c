/* Layers the settings into profiles, and checks what no single line shows to be wrong. */
#include "policy/policy.h"

#include <libgen.h>
#include <seccomp.h>

#include "policy/filter.h"
#include "policy/spelling.h"

static void apply(struct policy *policy, struct value *to, const struct setting *setting)
{
	struct value sum = setting->value;

	if (setting->append && to->count) {
		sum.count += to->count;
		sum.items = to->items;
		sum.room = to->room;
		if (sum.count > sum.room) {
			sum.room = 2 * sum.count;
			sum.items = memcpy(policy_alloc(policy, sum.room * sizeof(*sum.items)),
					   to->items, to->count * sizeof(*sum.items));
		}
		memcpy(sum.items + to->count, setting->value.items,
		       setting->value.count * sizeof(*sum.items));
	}
	*to = sum;
}

static void layer(struct policy *policy, struct value *values, const struct section *const *layers)
{
	unsigned rank = 0;

	for (size_t i = 0; i < MAX_LAYERS; i++)
		for (struct setting *s = layers[i] ? layers[i]->settings : NULL; s; s = s->next)
			if (!s->language) {
				apply(policy, &values[s->key], s);
				values[s->key].rank = ++rank;
			}
}

static bool same_key(const struct setting *a, const struct setting *b)
{
	return a->key == b->key && same(a->language ?: "", b->language ?: "");
}

/* The first line that replaces `setting`, in its own layer or a stronger one. */
static const struct setting *replacement(const struct setting *setting,
					 const struct section *const *layers, size_t own)
{
	for (size_t i = own; i < MAX_LAYERS; i++) {
		const struct setting *first = layers[i] ? layers[i]->settings : NULL;

		for (const struct setting *s = i == own ? setting->next : first; s; s = s->next)
			if (!s->append && same_key(s, setting))
				return s;
	}
	return NULL;
}

static void note_shadows(const struct section *const *layers)
{
	for (size_t i = 0; i < MAX_LAYERS; i++) {
		/* A line with += shares the fate of the key's line before it. */
		const struct setting *before[KEY_COUNT] = { 0 }, *fates[KEY_COUNT] = { 0 };

		for (struct setting *s = layers[i] ? layers[i]->settings : NULL; s; s = s->next) {
			if (!s->append || !before[s->key] || !same_key(s, before[s->key]))
				fates[s->key] = replacement(s, layers, i);
			before[s->key] = s;

			const struct setting *shadow = fates[s->key];
			s->effective |= !shadow;
			if (shadow && (!s->shadow || shadow->drop_in))
				s->shadow = shadow;
		}
	}
}

/* Returns the main name of the section that `name` refers to. */
static const char *refer(struct policy *policy, const char *rule, enum section_kind kind,
			 const char *name)
{
	struct spelling nearest = { 0 };

	if (kind & IN_GRANT) {
		id_t id = policy_id(kind, name);

		if (id != NO_ID)
			return policy_format(policy, "%u", id);
	} else {
		const struct section *found = kind == IN_LANGUAGE
						      ? policy_language(policy, name)
						      : policy_section(policy, kind, name, NULL);

		if (found || same(name, "*"))
			return found ? found->name : name;
	}
	FOR_EACH_SECTION(section, policy, kind)
		if (!*section->language)
			spelling_consider(&nearest, name, section->name);
	policy_error(policy, rule, "there is no %s '%s'%s", section_kind_name(kind), name,
		     spelling_hint(&nearest));
	return name;
}

static void check_references(struct policy *policy, struct section *section)
{
	if (*section->language) {
		const char *name = refer(policy, section->rule, IN_LANGUAGE, section->language);

		refer(policy, section->rule, IN_TIER, section->name);
		if (strcasecmp(name, section->language) != 0)
			policy_error(policy, section->rule, "call the language '%s' here", name);
	}
	for (struct setting *s = section->settings; s; s = s->next) {
		enum section_kind kind = policy_keys[s->key].refers;

		if (s->language)
			s->language = refer(policy, s->value.rule, IN_LANGUAGE, s->language);
		for (size_t i = 0; kind && i < s->value.count; i++)
			s->value.items[i].text =
				refer(policy, s->value.rule, kind, s->value.items[i].text);
	}
}

static void check_language(struct policy *policy, const struct section *language)
{
	const struct section *parent = policy_named_by(policy, language, KEY_EXTENDS);
	const struct section *engine = policy_named_by(policy, language, KEY_ENGINE);
	const struct section *other = policy_language(policy, language->name);

	if (parent && parent->values[KEY_EXTENDS].count)
		policy_error(policy, language->values[KEY_EXTENDS].rule,
			     "'%s' extends a language itself", parent->name);
	if (engine && policy_named_by(policy, engine, KEY_EXTENDS) != language)
		policy_error(policy, language->values[KEY_ENGINE].rule, "'%s' does not extend '%s'",
			     engine->name, language->name);
	if (language->values[KEY_YIELDS].number)
		return;
	if (other != language)
		policy_error(policy, language->rule, "'%s' is already an alias of '%s'",
			     language->name, other->name);
	FOR_EACH_ITEM(alias, &language->values[KEY_ALIASES])
		if ((other = policy_language(policy, alias->text)) && other != language)
			policy_error(policy, alias->rule, "'%s' already means '%s'", alias->text,
				     other->name);
}

/* A run sees all of a file's directory, and would get round another database's grants there. */
static void check_neighbours(struct policy *policy, const struct section *database)
{
	static const enum key places[] = { KEY_PATH, KEY_WRITE_PATH };
	const struct value *file = &database->values[KEY_PATH];
	auto_free char *copy = must(strdup(file->text));
	const char *dir = dirname(copy);

	FOR_EACH_SECTION(other, policy, IN_DATABASE) {
		for (size_t i = 0; i < COUNT(places); i++) {
			const struct value *place = &other->values[places[i]];

			if (place->count && !same(place->text, file->text) &&
			    path_within(place->text, dir))
				policy_error(policy, file->rule,
					     "'%s' needs a directory of its own: its runs would "
					     "see '%s' (%s)",
					     database->name, other->name, place->rule);
		}
	}
}

static void check_database(struct policy *policy, struct section *database)
{
	struct value *values = database->values;
	bool server = values[KEY_DBNAME].rule || values[KEY_ROLE].rule;

	values[KEY_WRITABLE].number %= 2;
	if (!values[KEY_ENGINE].count || !values[KEY_PATH].count)
		policy_error(policy, database->rule, "a database needs 'engine' and 'path'");
	else if (server && !(values[KEY_DBNAME].rule && values[KEY_ROLE].rule))
		policy_error(policy, database->rule, "a server needs both 'dbname' and 'role'");
	else if (server && values[KEY_WRITABLE].number &&
		 (!values[KEY_WRITE_PATH].count || !values[KEY_WRITE_ROLE].rule ||
		  same(values[KEY_WRITE_PATH].text, values[KEY_PATH].text)))
		policy_error(policy, values[KEY_WRITABLE].rule,
			     "a writable server needs 'write_role', and a socket of its own in "
			     "'write_path', which read-only runs never see");
	else if (!server)
		check_neighbours(policy, database);
}

static void check_needed(struct policy *policy, const struct value *values,
			 const struct section *where, unsigned kinds)
{
	for (size_t key = 0; key < KEY_COUNT; key++) {
		const struct key_type *type = &policy_keys[key];

		if (type->needed && type->sections & kinds &&
		    (!values[key].rule || (type->type > TEXT && !values[key].count)))
			policy_error(policy, values[key].rule ?: where->rule,
				     "this needs a value for '%s'", type->name);
	}
}

/* A lowered ceiling takes the default down with it; a default raised through it is a mistake. */
static void fit_under(struct policy *policy, struct value *values, enum key key, enum key ceiling)
{
	if (values[key].number <= values[ceiling].number)
		return;
	if (values[key].rank < values[ceiling].rank)
		values[key] = values[ceiling];
	else
		policy_error(policy, values[key].rule, "%s is above %s = %s (%s); raise that too",
			     policy_keys[key].name, policy_keys[ceiling].name, values[ceiling].text,
			     values[ceiling].rule);
}

/* Such a key serves one command, and not what another file has put in its place. */
static void drop_if_outdated(struct value *values, enum key key)
{
	const struct value *command = &values[KEY_COMMAND], *helper = &values[key];

	if (helper->count && command->rank > helper->rank &&
	    strncmp(command->rule, helper->rule,
		    (size_t)(strrchr(helper->rule, ':') + 1 - helper->rule)) != 0)
		values[key] = (struct value){ 0 };
}

static void add_profile(struct policy *policy, const struct section *language,
			const struct section *tier)
{
	const struct section *parent = policy_named_by(policy, language, KEY_EXTENDS);
	const struct section *layers[MAX_LAYERS] = {
		policy_section(policy, IN_DEFAULTS, "", NULL),
		parent,
		language,
		tier,
		parent ? policy_section(policy, IN_TIER, tier->name, parent->name) : NULL,
		policy_section(policy, IN_TIER, tier->name, language->name),
	};
	struct profile *profile = policy_alloc(policy, sizeof(*profile)),
		       **link = &policy->profiles;
	struct value *values = profile->values;

	layer(policy, values, layers);
	if (!value_find(&values[KEY_TIERS], tier->name))
		return;
	note_shadows(layers);
	check_needed(policy, values, language, IN_PROFILE);
	drop_if_outdated(values, KEY_TEMPLATE);
	drop_if_outdated(values, KEY_SYNTAX);
	if (!value_mentions(&values[KEY_COMMAND], "{program}"))
		drop_if_outdated(values, KEY_COMPILE);
	if (values[KEY_MAX_COMPILE_TIMEOUT].rule)
		fit_under(policy, values, KEY_COMPILE_TIMEOUT, KEY_MAX_COMPILE_TIMEOUT);
	fit_under(policy, values, KEY_TIMEOUT, KEY_MAX_TIMEOUT);
	fit_under(policy, values, KEY_MEMORY, KEY_MAX_MEMORY);
	if (values[KEY_WALL].count && values[KEY_START].number != START_RUNNER)
		policy_error(policy, values[KEY_TIERS].rule,
			     "'%s' has no runner that can load the wall of tier '%s'",
			     language->name, tier->name);

	profile->language = language;
	profile->tier = tier;
	memcpy(profile->layers, layers, sizeof(layers));
	profile->filter = filter_compile(policy, &values[KEY_SECCOMP], SECCOMP_RET_USER_NOTIF);
	if (values[KEY_WALL].count)
		profile->wall = filter_compile(policy, &values[KEY_WALL], SCMP_ACT_ERRNO(EPERM));
	profile->code_file =
		policy_format(policy, "main.%s",
			      values[KEY_EXTENSIONS].count ? values[KEY_EXTENSIONS].items[0].text
							   : language->name);
	profile_derive(policy, profile);
	while (*link)
		link = &(*link)->next;
	*link = profile;
}

void policy_resolve(struct policy *policy)
{
	const struct section *daemon = policy_section(policy, IN_DAEMON, "", NULL);

	policy_give_way(policy);
	/* Twice: aliases are needed to follow references, which then become main names. */
	for (int pass = 0; pass < 2; pass++) {
		FOR_EACH_SECTION(section, policy, ~0U) {
			const struct section *alone[MAX_LAYERS] = { section };

			if (pass)
				check_references(policy, section);
			if (pass && !(section->kind & IN_PROFILE))
				note_shadows(alone);
			memset(section->values, 0, sizeof(section->values));
			layer(policy, section->values, alone);
		}
	}
	if (!daemon) {
		policy_error(policy, "policy",
			     "the shipped files are missing: there is no [daemon]");
		return;
	}
	check_needed(policy, daemon->values, daemon, IN_DAEMON);
	policy->daemon = daemon->values;
	filter_list_names(policy);
	policy->front_filter =
		filter_compile(policy, &daemon->values[KEY_FRONT_SECCOMP], SCMP_ACT_ERRNO(ENOSYS));
	policy->init_filter =
		filter_compile(policy, &daemon->values[KEY_INIT_SECCOMP], SCMP_ACT_ERRNO(ENOSYS));
	policy->proxy_filter =
		filter_compile(policy, &daemon->values[KEY_PROXY_SECCOMP], SCMP_ACT_ERRNO(ENOSYS));

	FOR_EACH_SECTION(database, policy, IN_DATABASE)
		check_database(policy, database);
	FOR_EACH_SECTION(language, policy, IN_LANGUAGE) {
		check_language(policy, language);
		FOR_EACH_SECTION(tier, policy, IN_TIER)
			if (!*tier->language && !language->values[KEY_ENGINE].count &&
			    policy_language(policy, language->name) == language)
				add_profile(policy, language, tier);
	}
}
