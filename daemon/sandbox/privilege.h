/* Giving up ids and capabilities, for good. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

/* Gives up every capability but these, from the bounding set too. */
int privilege_keep_only(const int *needed, size_t count);

/* Needs CAP_SETPCAP. */
int privilege_empty_bounding_set(void);

/* No supplementary groups, and `id` as every gid and uid. */
int privilege_become(id_t id);

/* Empties the remaining capability sets, and sets no_new_privs. */
int privilege_drop_capabilities(void);

/* Reads all of that back. */
int privilege_check(id_t id);

/* The four in order. */
int privilege_drop_all(id_t id);
