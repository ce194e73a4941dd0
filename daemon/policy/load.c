/* Loads a policy: its files are read, and then resolved into profiles. */
#include "policy/policy.h"

struct policy *policy_load(const struct policy_source *source)
{
	struct policy *policy = policy_ref(must(calloc(1, sizeof(*policy))));

	policy_read(policy, source);
	policy_resolve(policy, source->warn);
	if (policy->errors == 0)
		return policy;
	policy_unref(policy);
	return NULL;
}
