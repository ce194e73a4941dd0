#include "runners/sql/shell.h"

#include <dlfcn.h>
#include <regex.h>

int shell_run(main_function *shell, char **argv, const char *const *more)
{
	auto_buffer struct buffer all = { 0 };

	for (; *argv; argv++)
		buffer_add(&all, argv, sizeof(*argv));
	for (; *more; more++)
		if (**more)
			buffer_add(&all, more, sizeof(*more));
	int count = (int)(all.size / sizeof(*argv));
	buffer_add(&all, more, sizeof(*more));
	return shell(count, (char **)all.data, environ);
}

bool shell_finds_line(const struct script *script, const char *pattern, const char *except)
{
	regex_t wanted, unwanted;
	bool found = false;

	if (regcomp(&wanted, pattern, REG_EXTENDED | REG_NOSUB) ||
	    regcomp(&unwanted, except ?: "^$", REG_EXTENDED | REG_NOSUB))
		script_fail("cannot compile the pattern %s", pattern);
	auto_free char *copy = must(strdup(script->text.data));
	for (char *rest = copy, *line; !found && (line = strsep(&rest, "\n"));)
		found = !regexec(&wanted, line, 0, NULL, 0) && regexec(&unwanted, line, 0, NULL, 0);
	regfree(&wanted);
	regfree(&unwanted);
	return found;
}

static main_function *shell_main;

static int enter_engine(int argc, char **argv, char **envp UNUSED)
{
	return engine_main(shell_main, argc, argv);
}

typedef int libc_start(main_function *, int, char **, void *, void *, void *, void *);

libc_start __libc_start_main;

int __libc_start_main(main_function *shell, int argc, char **argv, void *init, void *fini,
		      void *loader_fini, void *stack)
{
	shell_main = shell;
	return ((libc_start *)dlsym(RTLD_NEXT, __func__))(enter_engine, argc, argv, init, fini,
							  loader_fini, stack);
}
