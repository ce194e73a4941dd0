/* Tells a template that what it has loaded is no longer what is on disk. */
#pragma once

#include <stdbool.h>

/* snip_sources.py has the same numbers. */
enum changes_kind {
	CHANGES_FILE,    /* its content; for a link, the link itself */
	CHANGES_IMPORTS, /* a directory's modules and packages */
	CHANGES_PLACE,   /* only that a directory is moved */
};

/* Called from Python. A path that is missing or unreadable is no error. */
int snip_template_watch(const char *path, enum changes_kind kind);

/* Called from Python. 1 if this entry of a directory can bear on what is imported from it. */
int snip_template_matters(const char *name, bool directory);

/* Readable when changes_found() has something to look at. */
int changes_fd(void);
bool changes_found(void);
