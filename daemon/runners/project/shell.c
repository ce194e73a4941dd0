#include "runners/project/shell.h"

#include "runners/common/job.h"
#include "runners/project/venv.h"

/* Returns its prefix, or NULL. A shell goes on without it, as it may be there to mend it. */
static const char *activate(char *const *variables, void (*set)(char *assignment))
{
	static struct venv venv;

	venv = venv_find(variables);
	if (venv.problem)
		dprintf(STDERR_FILENO, "snipd: going on with the system's Python. %s\n",
			venv.problem);
	if (venv.problem || !venv.prefix)
		return NULL;
	venv_activate(venv.prefix, venv_variable(variables, "PATH") ?: "", set);
	return venv.prefix;
}

void project_enter(void)
{
	activate(environ, job_set_variable);
}

void project_begin_call(char **variables, void (*set)(char *assignment))
{
	static char *opening, *prefixed;
	static const char *prefix;
	static bool lasts;

	if (!opening) {
		const char *path = venv_variable(variables, "PATH") ?: "";

		opening = format("PATH=%s", path);
		lasts = venv_is_shared(variables, path);
		if (lasts)
			set(opening);
		prefix = activate(variables, set);
		lasts |= prefix != NULL;
	}

	char **kept = variables;
	for (; *variables; variables++) {
		if (lasts && same(*variables, opening))
			continue;
		*kept = *variables;
		if (prefix && starts_with(*kept, "PATH=")) {
			free(prefixed);
			*kept = prefixed =
				format("PATH=%s/bin:%s", prefix, *kept + strlen("PATH="));
		}
		kept++;
	}
	*kept = NULL;
}
