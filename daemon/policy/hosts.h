/* The items of `allow_hosts`. */
#pragma once

#include "base/util.h"

/* NULL if `item` is valid; otherwise what it should have been. */
const char *hosts_item_fault(const char *item);
