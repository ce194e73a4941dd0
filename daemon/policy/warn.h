/* What loads, but is probably not what its author meant. Only drop-ins are doubted. */
#pragma once

#include "policy/policy.h"

/* Gives `say` each "file:line: warning: ...". It asks the file system, and so may block. */
void policy_warn(const struct policy *policy, void (*say)(const char *line));
