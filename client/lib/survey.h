/*
 * Looks at a project from outside any sandbox, with the caller's rights. Its files are hostile:
 * they are only read, and what they name is shared only for what that is seen to be.
 */
#pragma once

#include "lib/project.h"

/* A string that lasts as long as the process, as do all that are returned here. */
const char *survey_text(const char *pattern, ...) printf_like(1) __attribute__((returns_nonnull));

/* "" for what is at the root. */
const char *survey_parent(const char *path);
bool survey_has(const char *dir, const char *name);

/* The path without links, or "" if there is nothing there. */
const char *survey_real(const char *path);

/* The start of a regular file, or "". */
const char *survey_read(const char *dir, const char *name);

/* The value of the first line that is `key`, `separator` and a value, without quotes. Or NULL. */
const char *survey_value(const char *text, const char *key, char separator);

/* Where `path` leads from `dir` in a run, which sees only the links in what is shared. */
const char *survey_resolve(const struct project *project, const char *dir, const char *path);

/* True if it is shared already, or is the system's and so for policy to show. */
bool survey_is_settled(const struct project *project, const char *path);

/* True if `dir` is a home directory, or has one beneath it. */
bool survey_holds_home(const char *dir);

/* The name of something in `dir` that tools keep credentials in, or NULL. */
const char *survey_secret(const char *dir);

/* Each of these says what it did, calls the directory `what`, and is true if a run will see it. */
bool survey_share(struct project *project, const char *dir, const char *what);
bool survey_share_installation(struct project *project, const char *prefix, const char *what);
bool survey_refuse(const char *dir, const char *what, const char *why);

/* toolchains.c: `dir` is where the run starts. */
void toolchains_share(struct project *project, const char *dir);
