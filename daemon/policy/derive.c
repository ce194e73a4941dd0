/* The profiles that follow from a language's own: its compiler's, and its preparer's. */
#include "policy/policy.h"

#define PREPARE_MS (HOUR_MS / 6)
#define PREPARE_CPU_THOUSANDTHS 4000

/* The same view of the host, with no way to change anything or reach anyone. */
static struct profile *derive(struct policy *policy, const struct profile *from, enum key command)
{
	struct profile *profile = policy_alloc(policy, sizeof(*profile));
	struct value *values = profile->values;

	*profile = *from;
	profile->command = command;
	profile->compiler = NULL;
	values[KEY_WORKSPACE].number = MIN(values[KEY_WORKSPACE].number, ACCESS_RO);
	values[KEY_DATABASES] = values[KEY_ALLOW_HOSTS] = values[KEY_CPU_LIMIT] =
		values[KEY_TEMPLATE] = values[KEY_SESSION] = (struct value){ 0 };
	if (values[KEY_COMPILE_MEMORY].rule)
		values[KEY_MEMORY] = values[KEY_MAX_MEMORY] = values[KEY_COMPILE_MEMORY];
	if (values[KEY_MAX_COMPILE_TIMEOUT].rule)
		values[KEY_MAX_TIMEOUT] = values[KEY_MAX_COMPILE_TIMEOUT];
	if (values[KEY_COMPILE_TIMEOUT].rule)
		values[KEY_TIMEOUT] = values[KEY_COMPILE_TIMEOUT];
	return profile;
}

static const struct profile *derive_preparer(struct policy *policy, const struct profile *from)
{
	struct profile *preparer = derive(policy, from, KEY_PREPARE);
	struct value *values = preparer->values;

	values[KEY_SCRATCH] = values[KEY_MEMORY];
	values[KEY_START_TIMEOUT].number = MAX(values[KEY_START_TIMEOUT].number, PREPARE_MS);
	values[KEY_CPUS].number = MAX(values[KEY_CPUS].number, PREPARE_CPU_THOUSANDTHS);
	values[KEY_INOTIFY_WATCHES].number = MIB;
	return preparer;
}

void profile_derive(struct policy *policy, struct profile *profile)
{
	struct value *values = profile->values;
	bool compiled = values[KEY_COMPILE].count;

	profile->command = KEY_COMMAND;
	if (compiled && profile->wall)
		policy_error(policy, values[KEY_COMPILE].rule, "the pure tier '%s' cannot compile",
			     profile->tier->name);
	if (!compiled && value_mentions(&values[KEY_COMMAND], "{program}"))
		policy_error(policy, values[KEY_COMMAND].rule, "{program} needs 'compile'");
	/* Even with nothing to prepare, it is the preparer that sees the compiler change. */
	if (!profile->wall && (compiled || values[KEY_PREPARE].count))
		profile->preparer = derive_preparer(policy, profile);
	if (!profile->wall && (compiled || values[KEY_SYNTAX].count))
		profile->compiler = derive(policy, profile, compiled ? KEY_COMPILE : KEY_SYNTAX);
	if (compiled)
		profile->preparer = NULL;
	else
		values[KEY_COMPILE_TIMEOUT] = values[KEY_MAX_COMPILE_TIMEOUT] =
			values[KEY_COMPILE_MEMORY] = (struct value){ 0 };
}
