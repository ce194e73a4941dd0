/* The patterns of `fetch`: a shell's, in which ** stands for any depth. */
#pragma once

#include "base/util.h"

bool glob_matches(const char *pattern, const char *path);
