/* The runner of a language that has none. Runs confined, as the run's user. */
#pragma once

/* Waits for the job, then executes `command` with the job's arguments. */
_Noreturn void plain_start(char *const *command);
