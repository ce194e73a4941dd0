/* The files of a run: those that the model fetched are saved, and the rest are mentioned. */
#pragma once

#include "base/json_read.h"

/* Makes the directory of --out, and returns its absolute path. Dies on failure. */
char *files_prepare(const char *typed);

/* Saves into a new folder in `dir`, which may be NULL. Appends what the model is told. */
void files_settle(const char *dir, struct json request, struct json result, struct buffer *told);
