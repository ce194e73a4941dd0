/*
 * In a session the sqlite3 shell's main runs once for each call, as it does for an ordinary run,
 * but the connection that it opens and closes is the same each time. Runs confined.
 */
#pragma once

#include "runners/sql/session.h"

#include <sqlite3.h>

/* `run` starts the shell on a script. */
_Noreturn void sqlite_session_serve(int (*run)(const struct script *script));

/* The rest is for the functions that stand in for the library's, and does nothing in other runs. */

/* True if the shell asks for the session's connection, which is then in `db`. */
bool sqlite_session_reopens(const char *filename, sqlite3 **db);

/* True if `db` must stay open although the shell closes it. */
bool sqlite_session_keeps(sqlite3 *db);

/* Ends the call instead of stepping `statement`, if it has been interrupted. */
void sqlite_session_heed_interrupt(sqlite3_stmt *statement);
