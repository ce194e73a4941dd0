/* Flattens a profile into what the builder and the proxy are given. Each returns a sealed file. */
#pragma once

#include "policy/policy.h"

/*
 * A struct plan. `command` is the profile's own, KEY_SESSION or KEY_TEMPLATE, and `preload` a
 * template's set or NULL. `lib_dir` is where the host has the runners.
 */
int plan_make(const struct policy *policy, const struct profile *profile, enum key command,
	      const struct section *preload, const char *lib_dir);

/* A struct proxy_page, whose tally stays writable. */
int plan_proxy(const struct profile *profile);

/* NULL if the host has the profile's runtime; otherwise the program or file that it lacks. */
const char *plan_missing(const struct profile *profile, const char *lib_dir);
