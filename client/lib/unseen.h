/* Finds, in a run's errors, a file that the run missed because it is the host's. */
#pragma once

#include "lib/reply.h"

/*
 * The first such path outside what `request` shares, or "". Only with `may_look` is the host asked
 * whether it has the file: the answer would tell a model of files that it was not given.
 */
struct label unseen_path(const char *errors, struct json request, bool may_look);
