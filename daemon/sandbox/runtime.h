/* The program that a profile runs: whether the host has it, and how it is started. */
#pragma once

#include "policy/policy.h"

/* NULL if the runtime is there; otherwise the program or file that is not. */
const char *runtime_missing(const struct profile *profile, const char *lib_dir);

/*
 * Executes the profile's `command`, `session` or `template`, with `extra` arguments unless that is
 * NULL. Only ever called by a process that is already confined. Exits if it cannot.
 */
void runtime_exec(const struct profile *profile, enum key command, const struct value *extra)
	__attribute__((noreturn));
