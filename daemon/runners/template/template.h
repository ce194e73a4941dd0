/*
 * What snip-template.so offers a warm interpreter. It is preloaded into every template, which runs
 * under a uid of its own with no capabilities on the host, and never sees a snippet.
 */
#pragma once

#include <stdbool.h>

/* snip_sources.py and template.rb have the same numbers. */
enum source_kind {
	SOURCE_FILE,    /* its content; for a link, the link itself */
	SOURCE_IMPORTS, /* a directory's modules and packages; it may be an archive, or missing */
	SOURCE_PLACE,   /* only that a directory is moved */
};

/* The template is stale if this absolute path changes, or has since the interpreter started. */
void snip_template_depend_on(const char *path, enum source_kind kind);

/* The interpreter has read this variable other than by getenv(). NULL stands for all of them. */
void snip_template_note_read(const char *name);

/*
 * Returns only in a new runner, which is fully confined. The template itself exits in here: at
 * once, if it holds something that its forks would have in common, or would lose.
 */
void snip_template_serve(void);

/*
 * Makes the next fork() serve, and return zero in each runner, so that the interpreter does for
 * itself all that it does around a fork. `is_private` says which descriptors it will then replace.
 */
void snip_template_serve_in_fork(int (*is_private)(int fd));

/* In a runner: true if setting `NAME=value` now would come too late. */
bool snip_template_needs_restart(const char *assignment);

/* A new reference to one of the built-in functions in python.c. */
void *snip_template_python_function(const char *name);
