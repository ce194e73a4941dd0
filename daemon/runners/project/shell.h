/* Gives bash the project's environment. Runs confined, in the working directory. */
#pragma once

/* For a one-off run, once the job's variables are set. */
void project_enter(void);

/*
 * For each call of a session, before the job's `variables` are set. `set` is for those that last.
 * A project's client sends the same PATH with every call, which must not undo the script's own.
 */
void project_begin_call(char **variables, void (*set)(char *assignment));
