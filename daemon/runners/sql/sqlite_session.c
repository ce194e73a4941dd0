#include "runners/sql/sqlite_session.h"

#include "runners/common/call.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>

#define EXIT_INTERRUPTED 130
#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/*
 * Known by its address. Given the file's name the shell would look inside, and closing the file
 * would drop the connection's locks.
 */
static const char kept_name[] = ":memory:";

static int (*run_shell)(const struct script *script);
static sqlite3 *volatile kept;
static bool is_released, is_in_shell, has_run;
static jmp_buf shell_exit;
static int shell_status;

bool sqlite_session_reopens(const char *filename, sqlite3 **db)
{
	if (filename != kept_name)
		return false;
	/* This clears its last error, which the shell would take for a failure to open it. */
	sqlite3_exec(kept, "", NULL, NULL, NULL);
	*db = kept;
	return true;
}

bool sqlite_session_keeps(sqlite3 *db)
{
	bool is_kept = db && db == kept;

	is_released |= is_kept;
	return is_kept;
}

/* The shell does this to its main connection only, so it shows which one `.open` has chosen. */
int sqlite3_enable_load_extension(sqlite3 *db, int on)
{
	sqlite3 *before = kept;

	if (run_shell) {
		kept = db;
		if (before != db && is_released)
			sqlite3_close(before);
		is_released = false;
	}
	return NEXT(sqlite3_enable_load_extension)(db, on);
}

/* The library is configured once, and the shell would complain each time after that. */
int sqlite3_config(int option, ...)
{
	va_list args;

	/* No option takes more than three, and each is passed like a pointer. */
	va_start(args, option);
	void *first = va_arg(args, void *), *second = va_arg(args, void *),
	     *third = va_arg(args, void *);
	va_end(args);
	return has_run ? SQLITE_OK : NEXT(sqlite3_config)(option, first, second, third);
}

/* A newer shell may restart the library as it begins, which no open connection survives. */
int sqlite3_shutdown(void)
{
	return kept ? SQLITE_OK : NEXT(sqlite3_shutdown)();
}

/* The shell's own handler would stop every later call too, and exit at the third signal. */
sighandler_t signal(int number, sighandler_t handler)
{
	return run_shell && number == SIGINT ? SIG_DFL : NEXT(signal)(number, handler);
}

void exit(int code)
{
	shell_status = code;
	if (is_in_shell && call_is_ours())
		longjmp(shell_exit, 1);
	NEXT(exit)(code);
	abort();
}

/* `.import` would take the interrupt for a fault of one row, and carry on. */
void sqlite_session_heed_interrupt(sqlite3_stmt *statement)
{
	if (!sql_session_interrupted)
		return;
	sqlite3 *db = sqlite3_db_handle(statement);
	bool was_writing = !sqlite3_stmt_readonly(statement);

	sqlite3_finalize(statement);
	/* As SQLite does when a write is interrupted. */
	if (was_writing)
		sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
	(void)fputs("interrupted\n", stderr);
	exit(EXIT_INTERRUPTED);
}

static void interrupt(void)
{
	if (kept)
		sqlite3_interrupt(kept);
}

static int run_call(const struct script *request)
{
	static struct script script;

	script = *request;
	if (kept)
		script.database = kept_name;
	else if (script.database)
		script_check_database(script.database, "sqlite");
	if (!setjmp(shell_exit)) {
		is_in_shell = true;
		shell_status = run_shell(&script);
	}
	is_in_shell = false;
	has_run = true;
	if (kept) {
		/* While a statement is under way it holds a lock, and an interrupt stays in force.
		 */
		for (sqlite3_stmt *left = NULL; (left = sqlite3_next_stmt(kept, left));)
			sqlite3_reset(left);
		/* These point into the shell that has just ended. */
		sqlite3_trace_v2(kept, 0, NULL, NULL);
		sqlite3_progress_handler(kept, 0, NULL, NULL);
		sqlite3_set_authorizer(kept, NULL, NULL);
		/* The file may be fetched now. */
		if (!script.read_only)
			sqlite3_wal_checkpoint(kept, NULL);
	}
	return shell_status;
}

void sqlite_session_serve(int (*run)(const struct script *script))
{
	run_shell = run;
	sql_session_serve(run_call, interrupt);
}
