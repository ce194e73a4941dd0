/* Compiles policy's seccomp lists, once for each distinct set of them. */
#pragma once

#include "policy/policy.h"

#include <linux/seccomp.h>
#include <seccomp.h>

struct call_rule {
	int number; /* negative if this architecture has no such call */
	unsigned count;
	struct scmp_arg_cmp conditions[6];
};

/* Parses `name` or `name:ARGUMENT[&MASK]=VALUE:...`. */
int filter_parse_rule(const char *text, struct call_rule *rule);

/* `otherwise` is the action for a call that `lists` do not allow. */
const struct filter *filter_compile(struct policy *policy, const struct value *lists,
				    uint32_t otherwise);

/* Fills `named_calls`. It comes before any filter is compiled. */
void filter_list_names(struct policy *policy);

/* The line to change so that the filter allows the call. */
const char *filter_rule_for(const struct policy *policy, const struct filter *filter, int number);
