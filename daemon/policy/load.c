/* Loads a policy: its files are read, and then resolved into profiles. */
#include "policy/policy.h"

struct policy *policy_load(const struct policy_source *source, char error[POLICY_ERROR_SIZE])
{
	struct policy *policy = policy_ref(must(calloc(1, sizeof(*policy))));

	policy_read(policy, source);
	policy_resolve(policy);
	FOR_EACH_SECTION(user, policy, IN_USER)
		for (const struct setting *s = user->settings; s; s = s->next)
			policy->has_unknown_users |= user->id == NO_ID && s->drop_in;
	format_into(error, POLICY_ERROR_SIZE, "%s", policy->first_error ?: "");
	if (policy->errors == 0)
		return policy;
	policy_unref(policy);
	return NULL;
}
