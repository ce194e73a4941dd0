/*
 * snip-postgres.so, preloaded into psql 15 or later. psql splits the snippet, runs its backslash
 * commands and reports errors; this stands between it and libpq and takes the rows, one at a time,
 * where psql would hold a whole result in memory.
 */
#include "runners/sql/shell.h"

#include <dlfcn.h>

/* The backslash of a command that seldom ends a query: after a quote it would be text. */
#define OUTSIDE_STRING "(^|[^'\\\\])\\\\"
/* With one of these the snippet lays out, redirects or uses a result, so psql must receive it. */
#define LAYOUT_COMMANDS                                                                            \
	"((^|[^\\\\])\\\\(g|gx|gset|gexec|gdesc|crosstabview|watch)|" OUTSIDE_STRING               \
	"(pset|o|out|x|t|a|f|H|C))(\\s|$)|:['\"]?ROW_COUNT\\b"
#define INCLUDE OUTSIDE_STRING "(i|ir|include|include_relative)" SHELL_FILE_NAME
/* How psql 15 and 16 get rows with FETCH_COUNT. */
#define FETCH_FORWARD "FETCH FORWARD "
#define FROM_CURSOR " FROM _psql_cursor"

/* The part of libpq that is used, so that building needs no PostgreSQL. psql has loaded it. */
struct pg_conn;
struct pg_result;
enum {
	COMMAND_OK = 1,
	TUPLES_OK = 2,
	SINGLE_TUPLE = 9,
	TUPLES_CHUNK = 12 /* with FETCH_COUNT, from psql 17 on */
};
#define LIBPQ __attribute__((weak))
LIBPQ int PQsetSingleRowMode(struct pg_conn *connection);
LIBPQ struct pg_result *PQmakeEmptyPGresult(struct pg_conn *connection, int status);
LIBPQ int PQresultStatus(const struct pg_result *result);
LIBPQ int PQntuples(const struct pg_result *result);
LIBPQ int PQnfields(const struct pg_result *result);
LIBPQ char *PQfname(const struct pg_result *result, int column);
LIBPQ unsigned PQftype(const struct pg_result *result, int column);
LIBPQ int PQgetisnull(const struct pg_result *result, int row, int column);
LIBPQ char *PQgetvalue(const struct pg_result *result, int row, int column);
LIBPQ void PQclear(struct pg_result *result);
LIBPQ unsigned char *PQunescapeBytea(const char *text, size_t *size);
int PQsendQuery(struct pg_conn *connection, const char *sql);
int PQsendQueryParams(struct pg_conn *connection, const char *sql, int count, const unsigned *types,
		      const char *const *values, const int *sizes, const int *formats, int format);
int PQsendQueryPrepared(struct pg_conn *connection, const char *name, int count,
			const char *const *values, const int *sizes, const int *formats,
			int format);
struct pg_result *PQgetResult(struct pg_conn *connection);
struct pg_result *PQexec(struct pg_conn *connection, const char *sql);

/* From the catalog pg_type. */
enum {
	BOOL = 16,
	BYTEA = 17,
	INT8 = 20,
	INT2 = 21,
	INT4 = 23,
	OID = 26
};
enum {
	FLOAT4 = 700,
	FLOAT8 = 701,
	NUMERIC = 1700
};

static struct {
	__typeof__(PQsendQuery) *send;
	__typeof__(PQsendQueryParams) *send_bound;
	__typeof__(PQsendQueryPrepared) *send_prepared;
	__typeof__(PQgetResult) *get;
	__typeof__(PQexec) *exec;
} real;

static bool as_json, shell_prints;
static bool own_query; /* of a backslash command: psql uses PQexec for those alone */
static bool wanted;    /* the results on their way are the snippet's */
static struct cell *cells;

static int expect_results(struct pg_conn *connection, int sent)
{
	wanted = sent && !own_query && (as_json || !shell_prints);
	if (wanted && !shell_prints)
		PQsetSingleRowMode(connection);
	return sent;
}

int PQsendQuery(struct pg_conn *connection, const char *sql)
{
	return expect_results(connection, real.send(connection, sql));
}

/* psql calls these two after \bind and \bind_named, and in a pipeline. */
int PQsendQueryParams(struct pg_conn *connection, const char *sql, int count, const unsigned *types,
		      const char *const *values, const int *sizes, const int *formats, int format)
{
	return expect_results(connection, real.send_bound(connection, sql, count, types, values,
							  sizes, formats, format));
}

int PQsendQueryPrepared(struct pg_conn *connection, const char *name, int count,
			const char *const *values, const int *sizes, const int *formats, int format)
{
	return expect_results(connection, real.send_prepared(connection, name, count, values, sizes,
							     formats, format));
}

/* The caller frees a blob's data. */
static struct cell read_cell(const struct pg_result *result, int row, int column)
{
	struct cell cell = cell_of(CELL_TEXT, PQgetvalue(result, row, column));
	unsigned type = PQftype(result, column);

	if (PQgetisnull(result, row, column))
		return (struct cell){ .kind = CELL_NULL };
	if (type == BOOL && as_json)
		return cell_of(CELL_LITERAL, same(cell.data, "t") ? "true" : "false");
	if (type == BYTEA && as_json) {
		cell.data = must(PQunescapeBytea(cell.data, &cell.size));
		cell.kind = CELL_BLOB;
	}
	if (type == INT2 || type == INT4 || type == INT8 || type == OID || type == FLOAT4 ||
	    type == FLOAT8 || type == NUMERIC)
		cell.kind = CELL_LITERAL;
	return cell;
}

static void add_rows(const struct pg_result *result)
{
	int columns = PQnfields(result);

	if (!cells) {
		cells = result_begin((size_t)columns);
		for (int i = 0; i < columns; i++)
			cells[i] = cell_of(CELL_TEXT, PQfname(result, i));
		result_add();
	}
	for (int row = 0; row < PQntuples(result); row++) {
		for (int i = 0; i < columns; i++)
			cells[i] = read_cell(result, row, i);
		result_add();
		for (int i = 0; i < columns; i++)
			if (cells[i].kind == CELL_BLOB)
				free((void *)cells[i].data);
	}
}

static bool is_partial(const struct pg_result *result)
{
	return PQresultStatus(result) == SINGLE_TUPLE || PQresultStatus(result) == TUPLES_CHUNK;
}

/* Takes what ends a query's rows, and gives what psql is to see of it. */
static struct pg_result *end_rows(struct pg_conn *connection, struct pg_result *last)
{
	bool has_rows = PQresultStatus(last) == TUPLES_OK;

	if (has_rows)
		add_rows(last);
	result_end();
	cells = NULL;
	if (!has_rows || shell_prints)
		return last;
	PQclear(last);
	return PQmakeEmptyPGresult(connection, COMMAND_OK);
}

struct pg_result *PQgetResult(struct pg_conn *connection)
{
	struct pg_result *result = real.get(connection);

	if (!wanted)
		return result;
	for (; is_partial(result); result = real.get(connection)) {
		add_rows(result);
		if (shell_prints)
			return result;
		PQclear(result);
	}
	return end_rows(connection, result);
}

static struct pg_result *exec_unseen(struct pg_conn *connection, const char *sql)
{
	own_query = true;
	wanted = false;
	struct pg_result *result = real.exec(connection, sql);
	own_query = false;
	return result;
}

struct pg_result *PQexec(struct pg_conn *connection, const char *sql)
{
	struct pg_result *result = exec_unseen(connection, sql);
	char *rest = NULL;

	if (!starts_with(sql, FETCH_FORWARD) || (shell_prints && !as_json))
		return result;
	long count = strtol(sql + strlen(FETCH_FORWARD), &rest, 10);
	if (!same(rest, FROM_CURSOR))
		return result;
	for (; PQntuples(result) == count; result = exec_unseen(connection, sql)) {
		add_rows(result);
		if (shell_prints)
			return result;
		PQclear(result);
	}
	return end_rows(connection, result);
}

/* psql exits with 2 if it cannot connect, and with 3 after an error in a script. */
static void exit_like_other_engines(int status, void *unused UNUSED)
{
	if (status == 2 || status == 3) {
		(void)fflush(NULL);
		_exit(1);
	}
}

static bool is_psql(void)
{
	auto_free char *program = realpath("/proc/self/exe", NULL);

	return program && same(strrchr(program, '/'), "/psql");
}

int engine_main(main_function *shell, int argc, char **argv)
{
	/* Debian's psql is a script that executes the real one, into which we are loaded anew. */
	if (!PQclear && !is_psql())
		return shell(argc, argv, environ);
	/* Before 15, psql ran the snippet's queries as it runs its own. */
	shell_require((const char *[]){ "PQsendQuery", "PQgetResult", "PQexec", NULL });
	real.send = dlsym(RTLD_NEXT, "PQsendQuery");
	real.send_bound = dlsym(RTLD_NEXT, "PQsendQueryParams");
	real.send_prepared = dlsym(RTLD_NEXT, "PQsendQueryPrepared");
	real.get = dlsym(RTLD_NEXT, "PQgetResult");
	real.exec = dlsym(RTLD_NEXT, "PQexec");
	on_exit(exit_like_other_engines, NULL);

	struct script script = script_wait("postgres");
	const char *url = getenv("SNIP_DATABASE_URL");
	if (!url || script.database)
		script_fail(
			"postgres needs a server: give a database that `snipctl databases` lists");
	as_json = script.format == FORMAT_JSON;
	shell_prints = shell_lays_out(&script, LAYOUT_COMMANDS, NULL, INCLUDE);

	const char *arguments[] = {
		"--quiet",
		"--set=ON_ERROR_STOP=on",
		"--pset=pager=off",
		script.format == FORMAT_CSV ? "--csv" : "",
		"--file",
		script.file,
		"--dbname",
		url,
		NULL,
	};
	return shell_run(shell, argv, arguments);
}
