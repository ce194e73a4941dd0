/*
 * Builds a sandbox from inside, in the clone of the builder that becomes its init. That has
 * capabilities only in its own user namespace.
 */
#pragma once

#include "builder/site.h"

void inside_become_init(struct site *site) __attribute__((noreturn));
