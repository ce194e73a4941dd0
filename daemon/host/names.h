/* The names of users. */
#pragma once

#include "base/util.h"

int names_start(void);

/* Asks the name service, which may hang: for a worker. False, with "", if there is no name. */
bool name_find(uid_t uid, char *name, size_t size);

/*
 * For audit records, on which no right depends: it may be a minute old. "" if there is none, or the
 * name service is stuck. For one thread, which it may hold up briefly.
 */
const char *name_of(uid_t uid);
