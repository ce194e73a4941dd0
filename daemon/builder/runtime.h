/* Starts the program that a plan names. */
#pragma once

#include "wire/plan.h"

/* Only ever called by a process that is already confined. Exits if it cannot. */
void runtime_exec(const struct plan *plan) __attribute__((noreturn));

/* The same for another program, with none of the runtime's libraries preloaded. */
void runtime_exec_other(const struct plan *plan, const char *const *argv) __attribute__((noreturn));
