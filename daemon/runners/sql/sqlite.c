/*
 * snip-sqlite.so, preloaded into the sqlite3 shell. The shell splits the snippet, runs its dot
 * commands and reports errors; this stands between it and libsqlite3 and takes the rows.
 */
#include "runners/sql/shell.h"
#include "runners/sql/sqlite_input.h"
#include "runners/sql/sqlite_session.h"
#include "runners/sql/wal.h"

#include <dlfcn.h>
#include <math.h>
#include <sqlite3.h>

#define BUSY_TIMEOUT_MS 5000
#define REAL_SIZE 32
#define OLDEST_VERSION 3033000 /* which brought -table and -markdown */

/*
 * With one of these the snippet lays out or redirects its own output, so the shell prints it. The
 * shell takes the start of a name for the whole.
 */
#define LAYOUT_COMMANDS                                                                            \
	"^\\.\\s*(mo?|mode?|he?|hea[a-z]*|se|sep[a-z]*|nu?|nul[a-z]*|wi[a-z]*"                     \
	"|on?|once?|ou[a-z]*)\\b"
/* These ask for what the format gives anyway. */
#define HEADERS_ON "^\\.\\s*h[a-z]* +(on|ON|yes|1)\\s*$"
#define MODE_CSV "^\\.\\s*m[a-z]* +csv\\s*$"
#define INCLUDE "^\\.\\s*read?" SHELL_FILE_NAME

static struct {
	__typeof__(sqlite3_open_v2) *open;
	__typeof__(sqlite3_prepare_v2) *prepare;
	__typeof__(sqlite3_step) *step;
	__typeof__(sqlite3_exec) *exec;
	__typeof__(sqlite3_close) *close;
} real;

static main_function *shell_main;
static char **shell_argv;
static bool as_json, shell_prints;
static sqlite3 *connection;          /* the one that the snippet last used, while it is open */
static _Thread_local unsigned depth; /* calls into the library that are in progress */
static sqlite3_stmt *query;          /* the snippet's statement, if its rows are wanted */
static int explained;                /* how `query` was written: with EXPLAIN, or without */
static sqlite3_stmt *listing;        /* the query of `.tables` or `.indexes` */
static struct cell *cells;           /* once its result has begun */
static char (*reals)[REAL_SIZE];
static struct {
	sqlite3_stmt *insert;
	size_t rows;
	bool own_transaction;
} import; /* the `.import` that is under way */

int sqlite3_open_v2(const char *filename, sqlite3 **db, int flags, const char *vfs)
{
	if (sqlite_session_reopens(filename, db))
		return SQLITE_OK;
	wal_register();
	int r = real.open(filename, db, flags, vfs);
	if (r == SQLITE_OK)
		sqlite3_busy_timeout(*db, BUSY_TIMEOUT_MS);
	return r;
}

int sqlite3_close(sqlite3 *db)
{
	if (sqlite_session_keeps(db))
		return SQLITE_OK;
	if (db == connection)
		connection = NULL;
	return real.close(db);
}

int sqlite3_exec(sqlite3 *db, const char *sql, int (*callback)(void *, int, char **, char **),
		 void *context, char **error)
{
	depth++;
	int r = real.exec(db, sql, callback, context, error);
	depth--;
	return r;
}

/* The shell asks for the `tail` only of queries whose rows it would print in the current mode. */
int sqlite3_prepare_v2(sqlite3 *db, const char *sql, int size, sqlite3_stmt **statement,
		       const char **tail)
{
	depth++;
	int r = real.prepare(db, sql, size, statement, tail);
	if (--depth)
		return r;
	import.insert = !tail && starts_with(sql, "INSERT INTO ") ? *statement : NULL;
	import.rows = 0;
	import.own_transaction = sqlite3_get_autocommit(db);
	listing = NULL;
	if (!tail)
		return r;
	connection = db;
	enum query_origin origin = sqlite_input_origin(sql);
	if (origin != FROM_SNIPPET) {
		query = NULL;
		listing = origin == FROM_LISTING ? *statement : NULL;
		return r;
	}
	explained = sqlite3_stmt_isexplain(*statement);
	bool for_shell = shell_prints || explained;
	query = sqlite3_column_count(*statement) && (as_json || !for_shell) ? *statement : NULL;
	return r;
}

/* SQLite's own text has 15 digits, which may stand for another number. */
static struct cell exact_real(double value, char *text)
{
	for (int digits = 15; digits <= 17; digits++)
		if (strtod(format_into(text, REAL_SIZE, "%.*g", digits, value), NULL) == value)
			break;
	if (!strpbrk(text, ".e"))
		memcpy(text + strlen(text), ".0", 3);
	return cell_of(CELL_LITERAL, text);
}

static struct cell read_cell(int column)
{
	int type = sqlite3_column_type(query, column);
	struct cell cell = { .kind = type == SQLITE_TEXT ? CELL_TEXT : CELL_LITERAL };

	if (type == SQLITE_NULL)
		return (struct cell){ .kind = CELL_NULL };
	if (type == SQLITE_FLOAT && as_json && isfinite(sqlite3_column_double(query, column)))
		return exact_real(sqlite3_column_double(query, column), reals[column]);
	if (type == SQLITE_BLOB)
		cell = (struct cell){ CELL_BLOB, sqlite3_column_blob(query, column), 0 };
	else
		cell.data = must((void *)sqlite3_column_text(query, column));
	cell.size = (size_t)sqlite3_column_bytes(query, column);
	return cell;
}

/* A query that is its own transaction, and has shown no row, can start over if wal.c refuses it. */
static int first_step(void)
{
	wal_quiet =
		sqlite3_get_autocommit(sqlite3_db_handle(query)) && sqlite3_stmt_readonly(query);
	int r = real.step(query);
	bool again = wal_quiet && r == SQLITE_IOERR;

	wal_quiet = false;
	if (again)
		sqlite3_reset(query);
	return again ? real.step(query) : r;
}

static int step_query(void)
{
	int r = cells ? real.step(query) : first_step(), columns = sqlite3_column_count(query);

	if (!cells && (r == SQLITE_ROW || r == SQLITE_DONE)) {
		cells = result_begin((size_t)columns);
		reals = must(realloc(reals, (size_t)columns * sizeof(*reals)));
		for (int i = 0; i < columns; i++)
			cells[i] = cell_of(CELL_TEXT, must((void *)sqlite3_column_name(query, i)));
		result_add();
	}
	if (r == SQLITE_ROW) {
		for (int i = 0; i < columns; i++)
			cells[i] = read_cell(i);
		result_add();
	} else {
		result_end();
		cells = NULL;
		query = NULL;
	}
	return r;
}

/* Newer shells would put a title above these names, since we turn headers on. */
static int print_listing(void)
{
	int r;

	while ((r = real.step(listing)) == SQLITE_ROW)
		puts(must((void *)sqlite3_column_text(listing, 0)));
	listing = NULL;
	return r;
}

/* The shell would drop a row that the table refuses, and succeed unless that was the last. */
static void fail_import(void)
{
	sqlite3 *db = sqlite3_db_handle(import.insert);

	(void)fprintf(stderr, "Error: .import stopped at row %zu: %s\n", import.rows,
		      sqlite3_errmsg(db));
	sqlite3_finalize(import.insert);
	import.insert = NULL;
	if (import.own_transaction)
		sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
	sqlite3_close(db);
	exit(EXIT_FAILURE);
}

int sqlite3_step(sqlite3_stmt *statement)
{
	/* With `.eqp on`, a newer shell first turns the statement itself into its plan. */
	bool wanted = query && statement == query && sqlite3_stmt_isexplain(query) == explained;
	bool is_listing = listing && statement == listing;

	if (!depth)
		sqlite_session_heed_interrupt(statement);
	depth++;
	int r = is_listing ? print_listing() : wanted ? step_query() : real.step(statement);
	while (wanted && r == SQLITE_ROW && !shell_prints)
		r = step_query();
	depth--;
	if (!depth && statement && statement == import.insert) {
		import.rows++;
		if (r != SQLITE_DONE && r != SQLITE_INTERRUPT)
			fail_import();
	}
	return r;
}

/* Pages the library in. The shell must find it uninitialised, or it cannot configure it. */
static void warm_up(void)
{
	sqlite3 *db = NULL;

	if (real.open(":memory:", &db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK)
		sqlite3_exec(db,
			     "CREATE TABLE t (a PRIMARY KEY, b); INSERT INTO t VALUES (1, 'x');"
			     "SELECT b, sum(a) FROM t GROUP BY b ORDER BY 2",
			     NULL, NULL, NULL);
	sqlite3_close(db);
	sqlite3_shutdown();
}

static int run_script(const struct script *script)
{
	const char *mode = script->format == FORMAT_TABLE      ? "-table"
			   : script->format == FORMAT_MARKDOWN ? "-markdown"
							       : "";
	/* To SQLite only LF ends a comment, so it would skip the rest and succeed. */
	const char *comment = strstr(script->text.data, "--");
	if (comment && strchr(comment, '\r') && !strchr(script->text.data, '\n'))
		script_fail("the lines end in CR alone, which SQLite cannot read: use LF or CRLF");
	as_json = script->format == FORMAT_JSON;
	query = listing = NULL;
	cells = NULL;
	sqlite_input_reset();
	shell_prints = false;
	if (script->text.data[0] == '.' || strstr(script->text.data, "\n."))
		shell_prints =
			shell_lays_out(script, LAYOUT_COMMANDS,
				       *mode ? HEADERS_ON : HEADERS_ON "|" MODE_CSV, INCLUDE);

	/* -csv comes first in any format, as it also sets the separator that .import expects. */
	auto_free char *read_snippet = format(".read %s", script->file);
	const char *arguments[] = {
		"-bail",
		"-header",
		"-csv",
		"-newline",
		"\n",
		shell_prints ? mode : "",
		script->read_only ? "-readonly" : "",
		script->database ?: ":memory:",
		read_snippet,
		NULL,
	};
	return shell_run(shell_main, shell_argv, arguments);
}

static void check_shell(bool is_session)
{
	shell_require((const char *[]){ "sqlite3_open_v2", "sqlite3_prepare_v2", "sqlite3_step",
					"sqlite3_exec", "sqlite3_close", NULL });
	if (!shell_imports("__fgets_chk"))
		shell_require((const char *[]){ "fgets", NULL });
	if (is_session)
		shell_require((const char *[]){ "sqlite3_enable_load_extension", "exit", NULL });
	if (sqlite3_libversion_number() < OLDEST_VERSION)
		shell_unsupported("the output modes of 3.33");
}

int engine_main(main_function *shell, int argc, char **argv)
{
	bool is_session = argc > 1 && same(argv[1], SQL_SESSION_OPTION);

	check_shell(is_session);
	real.open = dlsym(RTLD_NEXT, "sqlite3_open_v2");
	real.prepare = dlsym(RTLD_NEXT, "sqlite3_prepare_v2");
	real.step = dlsym(RTLD_NEXT, "sqlite3_step");
	real.close = dlsym(RTLD_NEXT, "sqlite3_close");
	real.exec = dlsym(RTLD_NEXT, "sqlite3_exec");
	shell_main = shell;
	shell_argv = argv;
	if (is_session) {
		*++shell_argv = argv[0];
		sqlite_session_serve(run_script);
	}
	job_rehearse = warm_up;

	struct script script = script_wait("sqlite");
	int status = run_script(&script);

	/* After an error the shell does not, which would leave a journal beside the database. */
	sqlite3_close(connection);
	return status;
}
