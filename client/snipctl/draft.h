/* What `snipctl exec` does with a draft's changes: --patch and --apply. */
#pragma once

#include "base/json_read.h"
#include "lib/options.h"

/* Dies if the flags are wrong, or the patch would have nowhere to go. */
void draft_prepare(const struct options *options);

/* Saves, shows and applies as the flags say. Returns 0, or snipctl's exit status. */
int draft_conclude(const struct options *options, const char *workspace, struct json result);
