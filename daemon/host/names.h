/* The names of users, for audit records. No right depends on them, so they may be a minute old. */
#pragma once

#include "base/util.h"

int names_start(void);

/* "" if it has none, or the name service is stuck. For one thread, which it may hold up briefly. */
const char *name_of(uid_t uid);
