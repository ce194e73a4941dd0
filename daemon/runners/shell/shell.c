/*
 * shell.so: the builtin with which bash serves a session. Runs confined, as the run's user.
 *
 * `exit`, `set -e` and `set -u` all end a script by jumping to bash's top level. Here that lands in
 * the loop over calls, which unwinds as an interactive shell does after Ctrl-C.
 */
#include "runners/project/shell.h"
#include "runners/common/call.h"
#include "runners/go/limit.h"
#include "runners/shell/bash.h"
#include "runners/shell/jobs.h"

#include <signal.h>

#define EXIT_SYNTAX 2

/* Lets bash act on PATH, TZ and the like, and pass the variable on to its children. */
static void variable_changed(const char *name)
{
	array_needs_making = 1;
	stupidly_hack_special_variables(name);
}

static void export(char *assignment)
{
	putenv(assignment);
}

static void set_arguments(const char *file, char **args)
{
	void *words = strvec_to_word_list(args, 1, 0);

	remember_args(words, 1);
	dispose_words(words);
	free(dollar_vars[0]);
	dollar_vars[0] = must(strdup(file));
}

static void unwind(void)
{
	ignore_signal(SIGINT);
	if (running_trap)
		run_trap_cleanup(running_trap - 1);
	running_trap = 0;
	top_level_cleanup();
	/* After `set -e`, a bash before 5.2 leaves the local variables of its functions in scope.
	 */
	for (void *scope = NULL; shell_variables != global_variables && shell_variables != scope;) {
		scope = shell_variables;
		pop_var_context();
	}
	restore_sigmask();
	reset_parser();
	this_shell_function = NULL;
}

static int run(const char *file)
{
	if (!sigsetjmp(top_level, 0)) {
		set_signal(SIGINT, "builtin exit 130");
		int status = source_file(file, 0);
		ignore_signal(SIGINT);
		return status > UINT8_MAX ? EXIT_SYNTAX : status;
	}
	int status = last_command_exit_value;
	unwind();
	if (signal_is_trapped(0)) {
		status = run_exit_trap();
		unwind();
	}
	/* bash takes its EXIT trap to be running for good, and would never start another. */
	run_trap_cleanup(0);
	restore_default_signal(0);
	return status;
}

static void check_bash(void)
{
	const char *version = get_string_value ? get_string_value("BASH_VERSION") : NULL;

#define CHECK(type, name, shape)                                                                   \
	if (!&(name))                                                                              \
		job_unsupported("bash", version ?: "of unknown version", #name);
	BASH_PARTS(CHECK)
}

static _Noreturn int serve(void *words UNUSED)
{
	check_bash();
	for (bool is_first = true;; is_first = false) {
		const struct job *job = call_begin();

		if (is_first) {
			set_working_directory(job->directory);
			setenv("PWD", job->directory, 1);
		}
		project_begin_call(job->variables, export);
		call_export(get_string_value, variable_changed);
		if (is_first)
			go_limit_memory(export);
		if (get_string_value("SNIP_BACKGROUND"))
			jobs_begin_call();
		const char *file = call_source_file();
		set_arguments(file, job->args);
		int status = run(file);
		/* An interrupt that came too late must not stop the next call. */
		interrupt_state = 0;
		run_pending_traps();
		/* After `set -n` or `set -t`, no call could undo it. */
		last_command_exit_value = read_but_dont_execute = just_one_command = 0;
		call_end(status);
	}
}

struct builtin snip_session_struct = {
	.name = "snip_session",
	.function = serve,
	.flags = 1, /* enabled */
	.help = (const char *const[]){ "Serves the calls of a session.", NULL },
	.usage = "snip_session",
};
