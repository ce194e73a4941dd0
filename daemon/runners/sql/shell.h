/*
 * sqlite3 and psql run with one library of ours preloaded. It parks the shell, gives it its
 * arguments and takes over the rows of the snippet's queries, so that every engine has the same
 * formats while the shell's own commands still work. All of it runs confined.
 */
#pragma once

#include "runners/sql/script.h"

typedef int main_function(int argc, char **argv, char **envp);

/* Takes the place of the shell's main. Each library defines it. */
int engine_main(main_function *shell, int argc, char **argv);

/*
 * Whether the shell takes the function `name` from a shared library, so that ours can stand in for
 * it.
 */
bool shell_imports(const char *name);

/* Ends the runner before it is ready, naming the shell's version and what it `lacks`. */
_Noreturn void shell_unsupported(const char *lacks);

/* Does that unless the shell imports every function of a NULL-terminated list. */
void shell_require(const char *const *names);

/* Runs the shell with the arguments from policy and then `more`, skipping any that is "". */
int shell_run(main_function *shell, char **argv, const char *const *more);

/* The end of a pattern for `include`. */
#define SHELL_FILE_NAME "\\s+(\"[^\"]*\"|'[^']*'|[^[:space:];\"']+)"

/*
 * Whether a line matches `layout` but not `harmless`, which may be NULL: in the snippet, or in a
 * file that a line names by matching `include`.
 */
bool shell_lays_out(const struct script *script, const char *layout, const char *harmless,
		    const char *include);
