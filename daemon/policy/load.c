/* Loads a policy: its files are read, and then resolved into profiles. */
#include "policy/policy.h"

struct policy *policy_load(const struct policy_source *source)
{
	struct policy *policy = policy_ref(must(calloc(1, sizeof(*policy))));

	policy_read(policy, source);
	policy_resolve(policy, source->warn);
	FOR_EACH_SECTION(user, policy, IN_USER)
		for (const struct setting *s = user->settings; s; s = s->next)
			policy->has_unknown_users |= user->id == NO_ID && s->drop_in;
	if (policy->errors == 0)
		return policy;
	policy_unref(policy);
	return NULL;
}
