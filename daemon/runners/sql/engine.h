/*
 * Each SQL engine is its own shell with one library of ours preloaded. The library parks the shell,
 * gives it its arguments, and takes over the rows of the snippet's queries, so that every engine
 * has the same formats while the shell's own commands still work. All of it runs confined.
 */
#pragma once

#include "base/buffer.h"
#include "runners/sql/result.h"

typedef int main_function(int argc, char **argv, char **envp);

struct script {
	const char *file;
	struct buffer text;
	enum format format;
	const char *database; /* a file, or NULL */
	bool read_only;
};

/* Takes the place of the shell's main. Each engine defines it. */
int engine_main(main_function *shell, int argc, char **argv);

/* Parks until the snippet arrives, and sets up its results. Exits if it cannot be run. */
struct script script_wait(const char *engine);

/* Runs the shell with the arguments from policy and then `more`, skipping any that is "". */
int script_run_shell(main_function *shell, char **argv, const char *const *more);

/* Whether a line of the snippet matches `pattern` but not `except`, which may be NULL. */
bool script_has_line(const struct script *script, const char *pattern, const char *except);

/* Ends the run with exit code 1. */
_Noreturn void script_fail(const char *pattern, ...) printf_like(1);
