/*
 * snip-preload.so: parks a dynamically linked program just before its main, so that loading and
 * linking it are off the caller's path. Runs confined, as the run's user.
 */
#include "runners/common/job.h"

#include <dlfcn.h>

#include "runners/common/variables.h"
#include "runners/go/limit.h"
#include "runners/project/shell.h"

typedef int main_function(int argc, char **argv, char **envp);
typedef int start_function(main_function *main, int argc, char **argv, void *init, void *fini,
			   void *loader_fini, void *stack_end);

static main_function *real_main;
/* bash writes to the strings of its environment. */
static char bash_checker[] = "BASH_ENV=/snip/lib/shell/checker.sh";

/* The interpreter's own options stay ahead of it. */
static char **with_script(int argc, char **argv, const char *file, char *script)
{
	char **longer = must(calloc((size_t)argc + 2, sizeof(*longer))), **next = longer;

	for (; *argv && !same(*argv, file); argv++)
		*next++ = *argv;
	*next++ = script;
	while (*argv)
		*next++ = *argv++;
	return longer;
}

static int parked_main(int argc, char **argv, char **envp UNUSED)
{
	const char *flush = getenv("SNIP_FLUSH");
	char *checker_script = getenv("SNIP_CHECKER_SCRIPT");

	job_set_variable("SNIP_FLUSH");
	job_set_variable("SNIP_CHECKER_SCRIPT");
	job_set_variable("LD_PRELOAD");

	struct job job = job_wait();
	job_enter(&job);
	/* A run may be killed at any moment, and what it printed must not die with it. */
	if (!job.is_buffered)
		(void)setvbuf(stdout, NULL, flush && same(flush, "line") ? _IOLBF : _IONBF, 0);
	if (job.is_checker && checker_script)
		argv = with_script(argc++, argv, job.file, checker_script);
	if (job.is_checker)
		job_set_variable(bash_checker);
	go_limit_memory(job_set_variable);
	if (same(program_invocation_short_name, "bash"))
		project_enter();
	argv = job_command(&job, argv);
	/* These come too late for a program that is already linked. */
	for (char **variable = environ; *variable; variable++)
		if (variable_matters_before_main(*variable))
			execv(argv[0], argv);
	return real_main(argc + (int)job.arg_count, argv, environ);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's name */
start_function __libc_start_main;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
		      void *loader_fini, void *stack_end)
{
	start_function *start = (start_function *)dlsym(RTLD_NEXT, "__libc_start_main");

	real_main = main;
	return start(parked_main, argc, argv, init, fini, loader_fini, stack_end);
}
