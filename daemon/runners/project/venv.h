/*
 * The Python environment behind a project's .venv. Runs confined, so the project may be hostile.
 * `variables` are a job's, and come before those of the process.
 */
#pragma once

#include <stdbool.h>

/* The strings last as long as the process. */
struct venv {
	char *prefix;  /* NULL if there is none */
	char *problem; /* NULL, or why it cannot be used and what would help */
};

/* The nearest, from the working directory up to the workspace. */
struct venv venv_find(char *const *variables);

/* Passes `set` what the environment's own `activate` would, for it to keep. */
void venv_activate(const char *prefix, const char *path, void (*set)(char *assignment));

/* NULL if neither has it. */
const char *venv_variable(char *const *variables, const char *name);

/* True if `path`, or the first directory of such a list, is in the workspace or a mount. */
bool venv_is_shared(char *const *variables, const char *path);

/* The Python that PATH selects, if the request shares it. Or NULL. The caller frees it. */
char *venv_on_path(char *const *variables);
