/*
 * Starts a template, as root. It gets a root like a run's, no network, a uid of
 * its own and no capabilities, and only then executes the interpreter. It has no user or pid
 * namespace, or it could not enter a sandbox's, and no filter, which would bind every runner.
 */
#pragma once

#include "wire/plan.h"

void warm_start(const struct plan *plan, id_t id, int socket) __attribute__((noreturn));
