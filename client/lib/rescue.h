/* Keeps a patch that would otherwise be lost. */
#pragma once

#include "base/buffer.h"

/* Saves it in a new private file, whose name the caller frees. NULL if no place would take it. */
char *rescue_patch(const struct buffer *patch);
