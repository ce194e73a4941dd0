#include "monitor/permit.h"

#include <inttypes.h>

#include "policy/spelling.h"
#include "sandbox/share.h"

struct names {
	char text[256];
};

static void add_name(struct names *names, const char *name)
{
	size_t used = strlen(names->text);

	format_into(names->text + used, sizeof(names->text) - used, "%s%s", used ? ", " : "", name);
}

static struct names languages_of(const struct policy *policy, const struct identity *who)
{
	struct names names = { "" };

	FOR_EACH_SECTION(language, policy, IN_LANGUAGE)
		if (grant_any(policy, who, language))
			add_name(&names, language->name);
	return names;
}

static struct names tiers_of(const struct policy *policy, const struct identity *who,
			     const struct section *language)
{
	struct names names = { "" };

	FOR_EACH_SECTION(tier, policy, IN_TIER)
		if (grant_profile(policy, who, language, tier))
			add_name(&names, tier->name);
	return names;
}

int permit_language(const struct policy *policy, const struct identity *who, const char *name,
		    const struct section **language, struct refusal *why)
{
	*language = policy_language(policy, name);
	if (*language)
		return 0;
	return refuse(why, UNKNOWN_LANGUAGE, "%s '%s'; the languages are: %s",
		      *name == '.' ? "no language has the extension" : "there is no language", name,
		      languages_of(policy, who).text);
}

const struct section *permit_default_tier(const struct policy *policy, const struct identity *who,
					  const struct section *language)
{
	FOR_EACH_SECTION(tier, policy, IN_TIER) {
		const struct profile *profile = grant_profile(policy, who, language, tier);

		if (profile && value_find(&profile->values[KEY_DEFAULT_TIER], tier->name))
			return tier;
	}
	return NULL;
}

static int check_database(const struct policy *policy, const struct identity *who, const char *name,
			  struct permit *permit, struct refusal *why)
{
	struct names known = { "" };

	FOR_EACH_SECTION(database, policy, IN_DATABASE)
		if (grant_database(database, who))
			add_name(&known, database->name);
	permit->database = policy_section(policy, IN_DATABASE, name, NULL);
	if (!permit->database || !grant_database(permit->database, who))
		return refuse(why, FORBIDDEN,
			      "you have no database '%s' (yours: %s); a file needs a /, as in ./%s",
			      name, *known.text ? known.text : "none", name);

	const struct section *engine = permit->engine =
		policy_named_by(policy, permit->database, KEY_ENGINE);
	const struct section *family = policy_named_by(policy, engine, KEY_EXTENDS);
	if (family && permit->language != engine &&
	    policy_named_by(policy, permit->language, KEY_EXTENDS) == family)
		return refuse(why, BAD_REQUEST, "database '%s' is %s, not %s",
			      permit->database->name, engine->name, permit->language->name);
	return 0;
}

/* By its ending. Failing that, SQL keeps its own engine, and other languages are told of the first.
 */
static const struct section *engine_of_file(const struct policy *policy,
					    const struct section *language, const char *path)
{
	const struct section *first = NULL;
	const char *dot = strrchr(path, '.');

	FOR_EACH_SECTION(engine, policy, IN_LANGUAGE) {
		if (dot && value_find(&engine->values[KEY_OPENS], dot + 1))
			return engine;
		first = first ?: engine->values[KEY_OPENS].count ? engine : NULL;
	}
	return language->values[KEY_ENGINE].count || language->values[KEY_EXTENDS].count ? NULL
											 : first;
}

static int check_profile(const struct policy *policy, const struct identity *who,
			 const struct ask *ask, struct permit *permit, struct refusal *why)
{
	const struct section *language = permit->language;
	const struct section *engine = permit->engine;

	if (engine && policy_named_by(policy, engine, KEY_EXTENDS) == language)
		language = engine;
	if (!grant_any(policy, who, language))
		return refuse(why, FORBIDDEN, "you may not use %s; your languages are: %s",
			      language->name, languages_of(policy, who).text);

	const struct section *tier = *ask->tier ? policy_section(policy, IN_TIER, ask->tier, NULL)
						: permit_default_tier(policy, who, language);
	permit->profile = grant_profile(policy, who, language, tier);
	if (tier && permit->profile)
		return 0;
	struct names tiers = tiers_of(policy, who, language);
	if (!*ask->tier)
		return refuse(why, FORBIDDEN, "you may not use %s in its default tier; ask for: %s",
			      language->name, tiers.text);
	if (!tier)
		return refuse(why, BAD_REQUEST, "there is no tier '%s'; for %s you have: %s",
			      ask->tier, language->name, tiers.text);
	if (!policy_profile(policy, language, tier))
		return refuse(why, FORBIDDEN, "%s has no tier '%s'; you have: %s", language->name,
			      tier->name, tiers.text);
	return refuse(why, FORBIDDEN, "you may not use %s in tier '%s'; you have: %s",
		      language->name, tier->name, tiers.text);
}

static int check_limits(const struct ask *ask, struct permit *permit, struct refusal *why)
{
	const struct value *v = permit->profile->values;
	const struct value *cpu = v[KEY_CPU_LIMIT].rule ? &v[KEY_CPU_LIMIT] : &v[KEY_MAX_TIMEOUT];
	uint64_t cpus = v[KEY_CPU_LIMIT].rule ? 1 : howmany(v[KEY_CPUS].number, 1000);
	const struct {
		const char *what;
		uint64_t asked, most;
		const char *rule;
		enum refusal_code code;
	} limits[] = {
#define LIMIT(key, divisor) v[key].number / (divisor), v[key].rule
		{ "timeout_ms", ask->timeout_ms, LIMIT(KEY_MAX_TIMEOUT, 1), BAD_REQUEST },
		{ "cpu_limit_ms", ask->cpu_limit_ms, cpu->number * cpus, cpu->rule, BAD_REQUEST },
		{ "memory_mb", ask->memory_mb, LIMIT(KEY_MAX_MEMORY, MIB), BAD_REQUEST },
		{ "the code's size in bytes", ask->code_bytes, LIMIT(KEY_MAX_CODE, 1), TOO_LARGE },
		{ "the number of files", ask->file_count, LIMIT(KEY_MAX_FILES, 1), TOO_LARGE },
		{ "the files' size in bytes", ask->file_bytes, LIMIT(KEY_MAX_FILES_SIZE, 1),
		  TOO_LARGE },
	};

	for (size_t i = 0; i < COUNT(limits); i++)
		if (limits[i].asked > limits[i].most)
			return refuse(why, limits[i].code,
				      "%s is %" PRIu64 ", but tier '%s' allows at most %" PRIu64
				      " (%s)",
				      limits[i].what, limits[i].asked, permit->profile->tier->name,
				      limits[i].most, limits[i].rule);
	permit->timeout_ms = ask->timeout_ms ?: v[KEY_TIMEOUT].number;
	permit->cpu_limit_ms = ask->cpu_limit_ms ?: v[KEY_CPU_LIMIT].number;
	permit->memory_bytes = ask->memory_mb ? ask->memory_mb * MIB : v[KEY_MEMORY].number;
	return 0;
}

static int check_quotas(const struct policy *policy, const struct identity *who,
			const struct ask *ask, uint64_t machine_bytes, struct permit *permit,
			struct refusal *why)
{
	const struct value *runs = grant_quota(policy, who, KEY_RUN_QUOTA);
	const struct value *memory = grant_quota(policy, who, KEY_MEMORY_QUOTA);
	bool own = memory && memory->number < machine_bytes;

	permit->run_quota = runs ? runs->number : UINT64_MAX;
	permit->memory_quota = own ? memory->number : machine_bytes;
	if (permit->memory_bytes <= permit->memory_quota)
		return 0;
	/* Only a limit that was asked for is refused; a default gives way. */
	permit->memory_bytes = permit->memory_quota;
	if (!ask->memory_mb)
		return 0;
	return refuse(why, FORBIDDEN, "memory_mb is %" PRIu64 ", but %s is %" PRIu64 " MiB (%s)",
		      ask->memory_mb, own ? "your quota" : "the memory for all runs",
		      permit->memory_quota / MIB,
		      own ? memory->rule : policy->daemon[KEY_MEMORY_PERCENT].rule);
}

static int check_rights(const struct peer *peer, const struct ask *ask, struct permit *permit,
			struct refusal *why)
{
	const struct profile *profile = permit->profile;
	const struct value *formats = &profile->values[KEY_FORMATS];
	uint64_t databases = profile->values[KEY_DATABASES].number;
	const char *tier = profile->tier->name;

	if (ask->has_input && !profile->wall)
		return refuse(why, BAD_REQUEST, "input is for the pure tier; in '%s', use stdin",
			      tier);
	if (profile->wall && ask->uses_system)
		return refuse(why, BAD_REQUEST,
			      "tier '%s' takes only input: no stdin, args, env, files or fetch",
			      tier);
	permit->session = *ask->session;
	if (permit->session && !spelling_is_name(ask->session))
		return refuse(why, BAD_REQUEST, "session must be a name of " SPELLING_OF_NAMES);
	if (permit->session && (profile->wall || !profile->values[KEY_SESSION].count))
		return refuse(why, BAD_REQUEST, "%s has no sessions%s; leave session out",
			      profile->language->name, profile->wall ? " in a pure tier" : "");
	if (*ask->format && !value_find(formats, ask->format))
		return refuse(why, BAD_REQUEST, "%s has no format '%s'; it has: %s",
			      permit->language->name, ask->format, formats->text ?: "none");
	if ((permit->database || *ask->database_path) && databases == ACCESS_NONE)
		return refuse(why, FORBIDDEN, "tier '%s' has no databases", tier);
	permit->database_writable = permit->database && databases == ACCESS_RW &&
				    permit->database->values[KEY_WRITABLE].number;
	if (!*ask->workspace)
		return 0;
	if (profile->values[KEY_WORKSPACE].number == ACCESS_NONE)
		return refuse(why, FORBIDDEN, "tier '%s' has no workspace", tier);
	if (*ask->workspace != '/' || (ask->workspace[1] && !path_is_plain(ask->workspace + 1)))
		return refuse(why, BAD_REQUEST, "workspace must be an absolute path without ..");
	if (peer->namespace_fd < 0 || peer->root_fd < 0)
		return refuse(
			why, FORBIDDEN,
			"a workspace is looked up as the process that connected sees it, and that "
			"one had exited, had changed its uid, or is outside snipd's pid namespace");
	return share_check_path(profile, ask->workspace, why);
}

/* The last set that the snippet seems to import from, or that is for every snippet. */
static const struct section *pick_preload(const struct policy *policy,
					  const struct profile *profile, const char *imports)
{
	const struct section *picked = NULL;
	char word[NAME_SIZE + 2];

	FOR_EACH_ITEM(name, &profile->values[KEY_PRELOAD]) {
		const struct section *set = policy_section(policy, IN_PRELOAD, name->text, NULL);

		if (!set->values[KEY_IMPORTS].count)
			picked = set;
		FOR_EACH_ITEM(module, &set->values[KEY_IMPORTS])
			if (strstr(imports, FORMAT(word, " %s ", module->text)))
				picked = set;
	}
	return profile->values[KEY_TEMPLATE].count ? picked : NULL;
}

int permit_check(const struct policy *policy, const struct peer *peer, const struct ask *ask,
		 uint64_t machine_bytes, struct permit *permit, struct refusal *why)
{
	const struct identity *who = &peer->identity;

	*permit = (struct permit){ 0 };
	if (*ask->database && *ask->database_path)
		return refuse(why, BAD_REQUEST, "a run has one database");
	TRY(permit_language(policy, who, ask->language, &permit->language, why));
	if (*ask->database)
		TRY(check_database(policy, who, ask->database, permit, why));
	if (*ask->database_path)
		permit->engine = engine_of_file(policy, permit->language, ask->database_path);
	TRY(check_profile(policy, who, ask, permit, why));
	TRY(check_limits(ask, permit, why));
	TRY(check_quotas(policy, who, ask, machine_bytes, permit, why));
	TRY(check_rights(peer, ask, permit, why));
	if (!permit->session)
		permit->preload = pick_preload(policy, permit->profile, ask->imports);
	return 0;
}

void permit_terms(const struct permit *permit, const struct ask *ask, struct terms *terms)
{
	const struct value *values = permit->profile->values;

	FORMAT(terms->code_file, "%s", permit->profile->code_file);
	terms->memory_bytes = permit->memory_bytes;
	terms->cpus = howmany(values[KEY_CPUS].number, 1000);
	terms->max_output = values[KEY_MAX_OUTPUT].number;
	terms->max_output_lines = values[KEY_MAX_OUTPUT_LINES].number;
	terms->max_stream = values[KEY_MAX_STREAM].number;
	terms->max_value = values[KEY_MAX_VALUE].number;
	terms->wall = permit->profile->wall;
	terms->session = permit->session;
	FORMAT(terms->workspace, "%s", ask->workspace);
	FORMAT(terms->database_path, "%s", ask->database_path);
	terms->workspace_writable = values[KEY_WORKSPACE].number == ACCESS_RW;
	terms->database_writable = permit->database_writable;
	FORMAT(terms->engine, "%s", (permit->engine ?: permit->profile->language)->name);
	if (!permit->database)
		return;

	values = permit->database->values;

	if (!values[KEY_ROLE].rule) {
		FORMAT(terms->database_name, "%s", strrchr(values[KEY_PATH].text, '/') + 1);
		return;
	}
	FORMAT(terms->database_name, "%s", values[KEY_DBNAME].text);
	FORMAT(terms->database_role, "%s",
	       values[permit->database_writable ? KEY_WRITE_ROLE : KEY_ROLE].text);
}

static bool same_values(const struct value *a, const struct value *b, const enum key *keys)
{
	for (; *keys != KEY_COUNT; keys++) {
		const struct value *x = &a[*keys], *y = &b[*keys];

		if (!x->rule != !y->rule || x->number != y->number || x->count != y->count ||
		    (x->rule && policy_keys[*keys].type == TEXT && !same(x->text, y->text)))
			return false;
		for (size_t i = 0; i < x->count; i++)
			if (!same(x->items[i].text, y->items[i].text))
				return false;
	}
	return true;
}

/* Hosts are not among these: each call gets a new proxy, under the policy of the day. */
bool permit_same_rights(const struct permit *a, const struct permit *b)
{
	static const enum key of_profile[] = {
		KEY_WORKSPACE, KEY_WORKSPACE_WITHIN, KEY_WORKSPACE_NEVER, KEY_WORKSPACE_PROTECT,
		KEY_ROOT,      KEY_SYSTEM,           KEY_MOUNTS,          KEY_COUNT
	};
	static const enum key of_database[] = { KEY_PATH, KEY_WRITE_PATH, KEY_DBNAME,
						KEY_ROLE, KEY_WRITE_ROLE, KEY_COUNT };
	static const enum key built_in[] = { KEY_CPUS,
					     KEY_TASKS,
					     KEY_SCRATCH,
					     KEY_OPEN_FILES,
					     KEY_PENDING_SIGNALS,
					     KEY_LOCKED_MEMORY,
					     KEY_MESSAGE_QUEUES,
					     KEY_INOTIFY_INSTANCES,
					     KEY_INOTIFY_WATCHES,
					     KEY_MAX_FILES,
					     KEY_MAX_FILES_SIZE };
	const struct profile *x = a->profile, *y = b->profile;
	const struct sock_fprog *filter = &x->filter->program;

	for (size_t i = 0; i < COUNT(built_in); i++)
		if (x->values[built_in[i]].number > y->values[built_in[i]].number)
			return false;
	return same(x->language->name, y->language->name) &&
	       same_values(x->values, y->values, of_profile) &&
	       !x->values[KEY_ALLOW_HOSTS].rule == !y->values[KEY_ALLOW_HOSTS].rule &&
	       a->database_writable == b->database_writable &&
	       (!a->database ||
		same_values(a->database->values, b->database->values, of_database)) &&
	       filter->len == y->filter->program.len &&
	       memcmp(filter->filter, y->filter->program.filter,
		      filter->len * sizeof(*filter->filter)) == 0;
}
