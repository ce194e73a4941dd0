/* snip-duckdb [--session] LIBRARY: runs SQL on libduckdb, a statement at a time. Runs confined. */
#include "runners/sql/duckdb_rows.h"
#include "runners/sql/duckdb_spill.h"
#include "runners/sql/script.h"
#include "runners/sql/session.h"
#include "runners/sql/split.h"

#include <err.h>
#include <inttypes.h>

/* DuckDB counts only its large buffers. The rest is for its other needs, and for spilled data. */
#define MEMORY_PERCENT 60
/* Of a disk's free space, as DuckDB would choose. */
#define DISK_PERCENT 90

static void *database, *connection;

/* DuckDB would size itself from the host, and spill beside a database that may be read-only. */
static void open_database(const char *path, bool read_only)
{
	const char *settings[][2] = {
		{ "threads", "1" },
		{ "temp_directory", DUCK_SPILL_DIR },
		{ "autoinstall_known_extensions", "false" },
		{ "access_mode", read_only ? "read_only" : "read_write" },
	};
	void *config = NULL;
	char *error = NULL;

	duck.create_config(&config);
	for (size_t i = 0; i < COUNT(settings); i++)
		if (duck.set_config(config, settings[i][0], settings[i][1]))
			script_fail("DuckDB has no setting %s", settings[i][0]);
	if (duck.open_ext(path, &database, config, &error) || duck.connect(database, &connection))
		script_fail("%s", error ?: "DuckDB refused a connection");
	duck.destroy_config(&config);
}

static uint64_t limit(const char *variable)
{
	return strtoull(getenv(variable) ?: "", NULL, 10);
}

static bool set(const char *name, uint64_t number, const char *unit)
{
	auto_free char *sql = format("SET %s = '%" PRIu64 "%s'", name, number, unit);
	struct duck_result result;
	bool ok = !duck.query(connection, sql, &result);

	duck.destroy_result(&result);
	return ok;
}

/* A session's memory may grow. Until it does, a limit that a snippet has set stays. */
static void fit_memory(void)
{
	static uint64_t fitted_mb;
	uint64_t memory_mb = limit("SNIP_MEMORY_MB");

	if (memory_mb != fitted_mb &&
	    set("memory_limit", memory_mb * KIB * MEMORY_PERCENT / 100, "KiB"))
		fitted_mb = memory_mb;
}

static bool failed(const char *message)
{
	result_end();
	(void)fprintf(stderr, "%s\n", message);
	return false;
}

/* Prints the result of a statement, or its error, and destroys it. */
static bool finish(struct duck_result *result, bool as_json)
{
	if (!duck.result_error(result) && duck.result_return_type(*result) == DUCK_RETURNS_ROWS)
		duck_rows_print(result, as_json);
	bool ok = !duck.result_error(result) || failed(duck.result_error(result));
	bool was_setting = ok && duck.result_statement_type(*result) == DUCK_STATEMENT_SET;
	duck.destroy_result(result);
	if (was_setting)
		duck_rows_follow(connection);
	return ok;
}

/* One statement of the snippet may be several to DuckDB, as PIVOT is. */
static bool run_statement(const char *sql, bool as_json)
{
	void *statements = NULL, *prepared = NULL;
	struct duck_result result;
	bool ok = true;

	if (*sql == '.')
		return failed("Dot commands are SQLite's. In DuckDB use SHOW TABLES, DESCRIBE t, "
			      "FROM 'file.csv', COPY, or the request's format.");
	/* Only a prepared statement streams, but preparing reads its input once more: not a pipe.
	 */
	if (strstr(sql, "/dev/") || strstr(sql, "/proc/self/fd/")) {
		duck.query(connection, sql, &result);
		return finish(&result, as_json);
	}
	uint64_t count = duck.extract_statements(connection, sql, &statements);
	if (!count && duck.extract_statements_error(statements))
		ok = failed(duck.extract_statements_error(statements));
	for (uint64_t i = 0; ok && i < count; i++) {
		if (duck.prepare_extracted_statement(connection, statements, i, &prepared)) {
			ok = failed(duck.prepare_error(prepared));
		} else {
			duck.execute_prepared_streaming(prepared, &result);
			ok = finish(&result, as_json);
		}
		duck.destroy_prepare(&prepared);
	}
	duck.destroy_extracted(&statements);
	return ok;
}

static void settle_in(const struct script *script)
{
	if (script->database)
		open_database(script->database, script->read_only);
	fit_memory();
	set("threads", limit("SNIP_CPUS"), "");
	uint64_t disk_bytes = duck_spill_find_disk(script->database);
	if (disk_bytes)
		set("max_temp_directory_size", disk_bytes / 100 * DISK_PERCENT, "B");
}

/* DuckDB parses all that it is given first, so a late mistake would keep the rest from running. */
static int run_script(const struct script *script)
{
	bool ok = true;

	for (char *rest = script->text.data, *sql; ok && (sql = split_statement(&rest));)
		ok = sql_session_interrupted ? failed("Interrupted")
					     : run_statement(sql, script->format == FORMAT_JSON);
	return !ok;
}

static int run_call(const struct script *script)
{
	static bool is_settled;
	struct duck_result result;
	void *other = NULL;

	if (!is_settled && script->database)
		script_check_database(script->database, "duckdb");
	if (!is_settled)
		settle_in(script);
	is_settled = true;
	fit_memory();
	int status = run_script(script);

	/* The file may be fetched now. A failure here must not abort the snippet's transaction. */
	if (script->database && !script->read_only && !duck.connect(database, &other)) {
		duck.query(other, "CHECKPOINT", &result);
		duck.destroy_result(&result);
		duck.disconnect(&other);
	}
	return status;
}

static void interrupt(void)
{
	duck.interrupt(connection);
}

int main(int argc, char **argv)
{
	bool is_session = argc == 3 && same(argv[1], SQL_SESSION_OPTION);

	if (argc != 2 + is_session)
		errx(126, "give the path of libduckdb.so");
	const char *fault = duck_load(argv[argc - 1]);
	if (fault)
		errx(127, "%s", fault);
	open_database(NULL, false);
	duck_rows_open(database);
	if (is_session)
		sql_session_serve(run_call, interrupt);
	duck_rows_warm(connection);

	struct script script = script_wait("duckdb");
	settle_in(&script);
	int status = run_script(&script);

	/* Also after an error: closing moves what was committed from the log into the file. */
	duck.disconnect(&connection);
	duck_rows_close();
	duck.close(&database);
	return status;
}
