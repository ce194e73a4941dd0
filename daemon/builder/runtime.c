#include "builder/runtime.h"

#include <err.h>

static char *find_program(const struct plan *plan, const char *name)
{
	FOR_EACH_ROW(dir, plan_rows(plan), PLAN_SEARCH) {
		char *path = *name == '/' ? format("%s", name) : format("%s/%s", dir.text[0], name);

		if (access(path, X_OK) == 0)
			return path;
		free(path);
	}
	warnx("%s is not in the sandbox; add its directory to 'mounts'", name);
	_exit(127);
}

static _Noreturn void execute(const struct plan *plan, const char *const *argv, bool is_runtime)
{
	clearenv();
	FOR_EACH_ROW(variable, plan_rows(plan), PLAN_VARIABLE)
		if (is_runtime || !starts_with(variable.text[0], "LD_PRELOAD="))
			putenv((char *)variable.text[0]);
	execv(argv[0], (char **)argv);
	warn("%s", argv[0]);
	_exit(127);
}

void runtime_exec(const struct plan *plan)
{
	struct rows rows = plan_rows(plan);
	struct buffer words = { 0 };

	for (struct row row; row_next(&rows, &row);) {
		const char *word =
			row.type == PLAN_PROGRAM ? find_program(plan, row.text[0]) : row.text[0];

		if (row.type == PLAN_STARTER || row.type == PLAN_PROGRAM ||
		    row.type == PLAN_ARGUMENT)
			buffer_add(&words, &word, sizeof(word));
	}
	buffer_add(&words, &(char *){ NULL }, sizeof(char *));
	execute(plan, (const char **)words.data, true);
}

void runtime_exec_other(const struct plan *plan, const char *const *argv)
{
	execute(plan, argv, false);
}
