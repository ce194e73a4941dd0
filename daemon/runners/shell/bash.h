/*
 * What bash 5 offers its loadable builtins. Declaring it here spares the build bash's headers. Each
 * part is weak, so that the builtin loads into a bash that lacks one, and can say which.
 */
#pragma once

#include <setjmp.h>
#include <sys/types.h>

struct builtin {
	const char *name;
	int (*function)(void *words);
	int flags;
	const char *const *help, *usage;
	void *handle;
};

#define BASH_PARTS(X)                                                                              \
	X(sigjmp_buf, top_level, )                                                                 \
	X(int, last_command_exit_value, )                                                          \
	X(int, array_needs_making, )                                                               \
	X(int, running_trap, )                                                                     \
	X(int, interrupt_state, )                                                                  \
	X(int, read_but_dont_execute, )                                                            \
	X(int, just_one_command, )                                                                 \
	X(volatile pid_t, last_made_pid, )                                                         \
	X(volatile pid_t, last_asynchronous_pid, )                                                 \
	X(char *, dollar_vars, [])                                                                 \
	X(void *, this_shell_function, )                                                           \
	X(void *, shell_variables, )                                                               \
	X(void *, global_variables, )                                                              \
	X(void, pop_var_context, (void))                                                           \
	X(int, source_file, (const char *file, int flags))                                         \
	X(void, top_level_cleanup, (void))                                                         \
	X(void, reset_parser, (void))                                                              \
	X(void, restore_sigmask, (void))                                                           \
	X(void, set_signal, (int number, const char *command))                                     \
	X(void, ignore_signal, (int number))                                                       \
	X(int, signal_is_trapped, (int number))                                                    \
	X(void, run_pending_traps, (void))                                                         \
	X(int, run_exit_trap, (void))                                                              \
	X(void, run_trap_cleanup, (int number))                                                    \
	X(void, restore_default_signal, (int number))                                              \
	X(void *, strvec_to_word_list, (char **words, int copy, int start))                        \
	X(void, remember_args, (void *words, int replace))                                         \
	X(void, dispose_words, (void *words))                                                      \
	X(char *, get_string_value, (const char *name))                                            \
	X(void, stupidly_hack_special_variables, (const char *name))                               \
	X(void, set_working_directory, (const char *path))

#define BASH_DECLARE(type, name, shape) extern type name shape __attribute__((weak));
BASH_PARTS(BASH_DECLARE)
