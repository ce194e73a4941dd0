/* Saves the files and images of a result. The run chose their names, so none is trusted. */
#pragma once

#include "base/json_read.h"
#include "lib/options.h"

/* Makes `dir`, so that a run is not spent on files that have nowhere to go. Dies on failure. */
void save_prepare(const char *dir);

/*
 * Saves into --out, and says where. Without that it uses the working directory, and there replaces
 * nothing. /tmp/a is saved as tmp/a. Returns false if something could not be saved.
 */
bool save_result(const struct options *options, struct json result);
