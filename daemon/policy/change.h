/* Whether what was built under one policy may live on under the next. The key table decides. */
#pragma once

#include "policy/policy.h"

bool change_spares_profile(const struct profile *before, const struct profile *after);
bool change_spares_section(const struct section *before, const struct section *after);
