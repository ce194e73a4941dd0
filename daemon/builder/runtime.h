/* Starts the program that a plan names. */
#pragma once

#include "wire/plan.h"

/* Only ever called by a process that is already confined. Exits if it cannot. */
void runtime_exec(const struct plan *plan) __attribute__((noreturn));
