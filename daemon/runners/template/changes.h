/* Tells a template that what it has loaded is no longer what is on disk. */
#pragma once

#include "runners/template/template.h"

/* A path that is missing or unreadable is no error. */
int changes_watch(const char *path, enum source_kind kind);

/* True if this entry of a directory can bear on what is imported from it. */
bool changes_matter(const char *name, bool directory);

/* Readable when changes_found() has something to look at. */
int changes_fd(void);
bool changes_found(void);
