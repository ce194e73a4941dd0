/* What a template holds besides private memory, which its forks would share or lose. */
#pragma once

#include <stdbool.h>

/* False if it holds any such thing. `is_private` may be NULL; see template.h. */
bool belongings_check(int (*is_private)(int fd));

/* In a confined runner: puts something of its own where each private descriptor was. */
int belongings_renew(void);
