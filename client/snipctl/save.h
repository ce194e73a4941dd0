/* Saves the files and images of a result. The run chose their names, so none is trusted. */
#pragma once

#include "base/json_read.h"

/* Makes `dir`, so that a run is not spent on files that have nowhere to go. Dies on failure. */
void save_prepare(const char *dir);

/*
 * Saves into `dir`, and says where. With a NULL `dir` it uses the working directory, and there
 * replaces nothing. Returns false if something could not be saved.
 */
bool save_result(const char *dir, struct json result);
