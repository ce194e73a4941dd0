#include "policy/permit.h"

#include "policy/database.h"
#include "policy/spelling.h"

int permit_language(const struct policy *policy, const struct identity *who, const char *name,
		    const struct section **language, struct cause *why)
{
	*language = policy_language(policy, name);
	if (*language)
		return 0;
	return because(why, *name == '.' ? CAUSE_NO_EXTENSION : CAUSE_NO_LANGUAGE, name,
		       grant_names(policy, who, IN_LANGUAGE, NULL).text);
}

static int check_database(const struct identity *who, const struct ask *ask, struct permit *permit,
			  struct cause *why)
{
	const struct policy *policy = permit->policy;
	const struct section *asked = permit->language;

	if (*ask->database) {
		permit->database = policy_section(policy, IN_DATABASE, ask->database, NULL);
		if (!permit->database || !grant_database(permit->database, who))
			return because(why, CAUSE_NO_DATABASE, ask->database,
				       grant_names(policy, who, IN_DATABASE, NULL).text);
	}
	permit->opener = database_language(policy, asked, permit->database, ask->database_path);
	if (permit->database && policy_are_siblings(policy, asked, permit->opener))
		return because(why, CAUSE_DATABASE_OF_OTHER, permit->database->name,
			       permit->opener->name, asked->name);
	return 0;
}

static int check_profile(const struct identity *who, const struct ask *ask, struct permit *permit,
			 struct cause *why)
{
	const struct policy *policy = permit->policy;
	const struct section *language = permit->language;

	if (permit->opener && policy_named_by(policy, permit->opener, KEY_EXTENDS) == language)
		language = permit->opener;
	if (!grant_any(policy, who, language))
		return because(why, CAUSE_LANGUAGE_DENIED, language->name,
			       grant_names(policy, who, IN_LANGUAGE, NULL).text);

	const struct section *tier = *ask->tier ? policy_section(policy, IN_TIER, ask->tier, NULL)
						: grant_default_tier(policy, who, language);
	permit->profile = grant_profile(policy, who, language, tier);
	if (tier && permit->profile && ask->step == STEP_COMPILE) {
		permit->profile = permit->profile->compiler;
		return permit->profile ? 0 : because(why, CAUSE_RUNTIME_CHANGED, language->name);
	}
	if (tier && permit->profile)
		return 0;
	enum cause_type type = !*ask->tier ? CAUSE_DEFAULT_TIER_DENIED
			       : !tier     ? CAUSE_NO_TIER
			       : policy_profile(policy, language, tier)
				       ? CAUSE_TIER_DENIED
				       : CAUSE_TIER_NOT_OF_LANGUAGE;
	return because(why, type, language->name, tier ? tier->name : ask->tier,
		       grant_names(policy, who, IN_TIER, language).text);
}

static int check_limit(const struct field *field, const struct ask *ask, struct permit *permit,
		       struct cause *why)
{
	const struct value *values = permit->profile->values;
	struct value ceiling = values[field->ceiling];
	uint64_t asked = ask_count(ask, field);

	/* A time may have no ceiling of its own. No more CPU time than this can be used. */
	if (!ceiling.rule) {
		ceiling = values[KEY_MAX_TIMEOUT];
		ceiling.number *= howmany(values[KEY_CPUS].number, 1000);
	}
	if (asked > ceiling.number / field->unit)
		return because(why, field->excess, field->name, DECIMAL(asked),
			       permit->profile->tier->name, DECIMAL(ceiling.number / field->unit),
			       ceiling.rule);
	permit->limits[field - ask_fields] = asked * field->unit ?: values[field->usual].number;
	return 0;
}

static int check_quotas(const struct identity *who, const struct ask *ask, uint64_t machine_bytes,
			struct permit *permit, struct cause *why)
{
	const struct value *runs = grant_value(permit->policy, who, KEY_RUN_QUOTA);
	const struct value *memory = grant_value(permit->policy, who, KEY_MEMORY_QUOTA);
	bool own = memory && memory->number < machine_bytes;

	permit->run_quota = runs ? runs->number : UINT64_MAX;
	permit->has_quota = own;
	permit->memory_quota = own ? memory->number : machine_bytes;
	if (permit_limit(permit, memory_mb) <= permit->memory_quota)
		return 0;
	/* Only a limit that was asked for is refused; a default gives way. */
	permit_limit(permit, memory_mb) = permit->memory_quota;
	if (!ask->memory_mb)
		return 0;
	return because(why, own ? CAUSE_OVER_QUOTA : CAUSE_OVER_MACHINE, DECIMAL(ask->memory_mb),
		       DECIMAL(permit->memory_quota / MIB),
		       own ? memory->rule : permit->policy->daemon[KEY_MEMORY_PERCENT].rule);
}

static int check_session(const struct ask *ask, struct permit *permit, struct cause *why)
{
	const struct profile *profile = permit->profile;
	const struct value *values = profile->values;
	const char *going_back = *ask->checkpoint ? "checkpoint" : *ask->restore ? "restore" : NULL;

	permit->session = *ask->session;
	if (!permit->session)
		return going_back || ask->background
			       ? because(why, CAUSE_NEEDS_SESSION, going_back ?: "background")
			       : 0;
	if (!spelling_is_name(ask->session))
		return because(why, CAUSE_BAD_SESSION_NAME, "");
	if (profile->wall || !values[KEY_SESSION].count)
		return because(why, profile->wall ? CAUSE_NO_PURE_SESSIONS : CAUSE_NO_SESSIONS,
			       profile->language->name);
	if (ask->background && !values[KEY_BACKGROUND].number)
		return because(why, CAUSE_NO_BACKGROUND, profile->tier->name);
	if (going_back && !values[KEY_ROLLBACK].number)
		return because(why, CAUSE_NO_ROLLBACK, profile->language->name);
	permit->recover = ask->recover && values[KEY_ROLLBACK].number;
	if ((going_back || permit->recover) && *ask->workspace &&
	    values[KEY_WORKSPACE].number == ACCESS_DRAFT)
		return because(why, CAUSE_DRAFT_CANNOT_GO_BACK, going_back ?: "recover");
	return 0;
}

static int check_rights(const struct identity *who, const struct ask *ask, struct permit *permit,
			struct cause *why)
{
	const struct profile *profile = permit->profile;
	const struct value *formats = &profile->values[KEY_FORMATS];
	uint64_t databases = profile->values[KEY_DATABASES].number;
	const char *tier = profile->tier->name;

	if (ask->has_input && !profile->wall)
		return because(why, CAUSE_INPUT_IS_FOR_PURE, tier);
	if (profile->wall && ask->uses_system)
		return because(why, CAUSE_PURE_TAKES_INPUT, tier);
	TRY(check_session(ask, permit, why));
	if (*ask->format && !value_find(formats, ask->format))
		return because(why, CAUSE_NO_FORMAT, permit->language->name, ask->format,
			       formats->text);
	if ((permit->database || *ask->database_path) && databases == ACCESS_NONE)
		return because(why, CAUSE_TIER_HAS_NO_DATABASES, tier);
	permit->database_writable = permit->database && databases == ACCESS_RW &&
				    permit->database->values[KEY_WRITABLE].number;
	if (ask->isolated &&
	    (permit->database_writable ||
	     (*ask->workspace && profile->values[KEY_WORKSPACE].number == ACCESS_RW)))
		return because(why, CAUSE_NOT_ISOLATED, tier);
	return permit_directories(who, ask, permit, why);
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

int permit_check(struct policy *policy, const struct identity *who, const struct ask *ask,
		 uint64_t machine_bytes, struct permit *permit, struct cause *why)
{
	const struct section *doubt = grant_doubt(policy, who);

	*permit = (struct permit){ .policy = policy };
	if (doubt)
		return because(why, CAUSE_UNIDENTIFIED, DECIMAL(who->uid), doubt->name,
			       doubt->rule);
	if (*ask->database && *ask->database_path)
		return because(why, CAUSE_TWO_DATABASES, "");
	TRY(permit_language(policy, who, ask->language, &permit->language, why));
	TRY(check_database(who, ask, permit, why));
	TRY(check_profile(who, ask, permit, why));
	FOR_EACH_FIELD(field)
		if (field->type == FIELD_COUNT)
			TRY(check_limit(field, ask, permit, why));
	TRY(check_quotas(who, ask, machine_bytes, permit, why));
	TRY(check_rights(who, ask, permit, why));
	if (!permit->session)
		permit->preload = pick_preload(policy, permit->profile, ask->imports);
	return 0;
}

void permit_terms(const struct permit *permit, const struct ask *ask, struct terms *terms)
{
	const struct value *values = permit->profile->values;

	FORMAT(terms->code_file, "%s", permit->profile->code_file);
	terms->memory_bytes = permit_limit(permit, memory_mb);
	terms->cpus = howmany(values[KEY_CPUS].number, 1000);
	terms->max_output = values[KEY_MAX_OUTPUT].number;
	terms->max_output_lines = values[KEY_MAX_OUTPUT_LINES].number;
	terms->max_stream = values[KEY_MAX_STREAM].number;
	terms->max_value = values[KEY_MAX_VALUE].number;
	terms->stack_bytes = values[KEY_STACK].number;
	terms->has_runner = values[KEY_START].number == START_RUNNER;
	terms->wall = permit->profile->wall;
	terms->session = permit->session;
	terms->recover = permit->recover;
	FORMAT(terms->workspace, "%s", ask->workspace);
	FORMAT(terms->database_path, "%s", ask->database_path);
	FORMAT(terms->cwd, "%s", ask->cwd);
	FORMAT(terms->mounts, "%s", ask->mounts);
	terms->workspace_writable = values[KEY_WORKSPACE].number >= ACCESS_RW;
	terms->draft = *ask->workspace && values[KEY_WORKSPACE].number == ACCESS_DRAFT;
	terms->database_writable = permit->database_writable;
	FORMAT(terms->engine, "%s", (permit->opener ?: permit->profile->language)->name);
	if (!permit->database)
		return;

	struct database_use use = database_use(permit->database, permit->database_writable);
	FORMAT(terms->database_name, "%s", use.name);
	FORMAT(terms->database_role, "%s", use.role ?: "");
}
