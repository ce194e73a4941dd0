/* The loop over a SQL session's calls, for any engine. Runs confined, as the run's user. */
#pragma once

#include "runners/sql/script.h"

#include <signal.h>

/* As the first argument of an engine's runner, this makes it serve a session. */
#define SQL_SESSION_OPTION "--session"

/* Set once the running call has been asked to stop. */
extern volatile sig_atomic_t sql_session_interrupted;

/* `run` gives a call's exit code, or passes it to script_exit(). `interrupt` runs in a handler. */
_Noreturn void sql_session_serve(int (*run)(const struct script *script), void (*interrupt)(void));
