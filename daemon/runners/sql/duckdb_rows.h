/* Reads DuckDB's results, a chunk at a time. */
#pragma once

#include "runners/sql/duckdb_api.h"

/* Runs a statement of our own, or ends the run. The caller destroys the result. */
struct duck_result duck_run(void *connection, const char *sql);

/* Makes a connection to `database` for duck_rows_print() to use. */
void duck_rows_open(void *database);
void duck_rows_close(void);

/* Times are printed in the time zone that `connection` has now. */
void duck_rows_follow(void *connection);

/* Does once what printing does, and prints nothing. */
void duck_rows_warm(void *connection);

/* If the query fails on the way, its error is in `result` afterwards. */
void duck_rows_print(struct duck_result *result, bool as_json);
