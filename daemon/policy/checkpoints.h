/* A session's checkpoints, by the names that its runner has given. */
#pragma once

#include "policy/policy.h"
#include "wire/ask.h"

/* Checks a call's `restore` and `checkpoint`. In `names`, a space follows each. */
int checkpoints_check(const char *names, const struct ask *ask, const struct profile *profile,
		      struct cause *why);
