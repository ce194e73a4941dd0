#include "runners/sql/session.h"

#include "runners/common/call.h"

#include <setjmp.h>

volatile sig_atomic_t sql_session_interrupted;
static volatile sig_atomic_t is_running;
static void (*interrupt_engine)(void);
static jmp_buf early_end;
static int status;

static void on_interrupt(int number UNUSED)
{
	if (!is_running)
		return;
	sql_session_interrupted = true;
	interrupt_engine();
}

static void end_early(int code)
{
	status = code;
	longjmp(early_end, 1);
}

void sql_session_serve(int (*run)(const struct script *script), void (*interrupt)(void))
{
	static struct script script;

	script_set_up();
	script_exit = end_early;
	interrupt_engine = interrupt;
	/* Without SA_RESTART, so that a statement which waits for its stdin is woken too. */
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt }, NULL);
	for (;;) {
		const struct job *job = call_begin();

		call_export(getenv, NULL);
		sql_session_interrupted = false;
		is_running = true;
		if (!setjmp(early_end)) {
			script_load(&script, job, call_source_file());
			status = run(&script);
		}
		is_running = false;
		result_close();
		buffer_free(&script.text);
		call_end(status);
	}
}
