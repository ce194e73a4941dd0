/* Rows are printed as results come, and only counts are kept, so any number of cases fits. */
#include "snipctl/scoreboard.h"

#include <signal.h>
#include <uniwidth.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/reasons.h"

/* A longer name pushes its own row out rather than every row. */
#define WIDEST_NAME 40
#define SKIPPED "{\"verdict\":\"skipped\"}"

/* Returns the columns that it takes. */
static int add_name(struct buffer *out, const char *name)
{
	size_t start = out->size;

	screen_quote(out, name);
	return u8_width((uint8_t *)out->data + start, out->size - start, "UTF-8");
}

/* The cursor goes back to the start, so that whatever is printed next covers the line. */
static void draw_progress(const struct scoreboard *board)
{
	if (board->progress)
		dprintf(STDERR_FILENO, "\033[Kjudged %zu of %zu, %zu failed\r", board->ended,
			board->suite->count, board->failed);
}

static void clear_progress(const struct scoreboard *board)
{
	if (board->progress)
		dprintf(STDERR_FILENO, "\033[K");
}

void scoreboard_start(struct scoreboard *board, const struct suite *suite, bool json)
{
	*board = (struct scoreboard){
		.suite = suite,
		.json = json,
		.progress = isatty(STDERR_FILENO) && !(json && isatty(STDOUT_FILENO)),
		.name_width = (int)strlen("CASE"),
	};
	for (size_t i = 0; i < suite->count; i++) {
		auto_buffer struct buffer name = { 0 };
		int width = add_name(&name, suite->cases[i].name);

		if (width <= WIDEST_NAME)
			board->name_width = MAX(board->name_width, width);
	}
	draw_progress(board);
}

void scoreboard_event(void *context, struct json event)
{
	struct scoreboard *board = context;
	struct json verdict = json_get(event, "verdict");

	if (!verdict.text || json_equals(verdict, "skipped"))
		return;
	/* A request that was answered `busy` midway starts again. */
	if (reply_number(event, "index") == 0) {
		board->ended = board->listed;
		board->failed = board->listed - board->passed;
	}
	board->ended++;
	board->failed += !json_equals(verdict, "accepted");
	draw_progress(board);
}

static double amount(struct json object, const char *name)
{
	return strtod(reply_label(object, name).text, NULL);
}

static void add_row(struct buffer *out, const struct scoreboard *board, const char *name,
		    struct json result)
{
	struct label verdict = reply_label(result, "verdict"), gist = reason_in_brief(result);
	double charged_ms = amount(result, "duration_ms") - amount(result, "cpu_wait_ms");

	if (board->listed == 0)
		buffer_printf(out, "%-*s  %-13s %9s %11s\n", board->name_width, "CASE", "VERDICT",
			      "TIME", "MEMORY");

	int width = add_name(out, name);
	buffer_printf(out, "%*s  ", MAX(board->name_width - width, 0), "");
	width = add_name(out, verdict.text);
	if (json_get(result, "duration_ms").text)
		buffer_printf(out, "%*s %6.0f ms", MAX(13 - width, 0), "", MAX(charged_ms, 0));
	if (json_get(result, "memory_peak_bytes").text)
		buffer_printf(out, " %7.1f MiB", amount(result, "memory_peak_bytes") / MIB);
	buffer_puts(out, *gist.text ? "  " : "");
	screen_quote(out, gist.text);
	buffer_puts(out, "\n");
}

static void add_item(struct buffer *out, const struct scoreboard *board, const char *name,
		     struct json result)
{
	buffer_puts(out, board->listed ? ",{" : "{\"cases\":[{");
	json_add_text(out, "name", name);
	buffer_puts(out, ",");
	buffer_add(out, result.text + 1, result.size - 1);
}

/* Returns how many have had this verdict now. */
static size_t count_verdict(struct scoreboard *board, const char *verdict)
{
	struct tally *tally = board->tallies;

	while (tally->count && !same(tally->verdict, verdict))
		if (++tally == board->tallies + MAX_VERDICTS)
			request_check(-EBADMSG);
	FORMAT(tally->verdict, "%s", verdict);
	return ++tally->count;
}

/* `run` is NULL for a case that was never sent. */
static void list_case(struct scoreboard *board, const struct failed_run *run, struct json result)
{
	auto_buffer struct buffer out = { 0 };
	const char *name = board->suite->cases[board->listed].name;
	struct label verdict = reply_label(result, "verdict");
	bool ran = !same(verdict.text, "skipped") && !same(verdict.text, "cancelled");

	if (!*verdict.text)
		request_check(-EBADMSG);
	if (same(verdict.text, "accepted"))
		board->passed++;
	else if (count_verdict(board, verdict.text) == 1 && ran)
		reason_in_full(&board->reasons, name, run, result);
	if (board->json)
		add_item(&out, board, name, result);
	else if (!board->not_compiled)
		add_row(&out, board, name, result);
	screen_print(&out);
	board->listed++;
}

static void keep_fields(struct scoreboard *board, struct json result)
{
	static const char *const names[] = { "language", "tier", "compile" };

	buffer_free(&board->fields);
	for (size_t i = 0; i < COUNT(names); i++) {
		struct json value = json_get(result, names[i]);

		if (!value.text)
			continue;
		json_key(&board->fields, names[i]);
		buffer_add(&board->fields, value.text, value.size);
	}
}

static void report_compiler(const struct failed_run *run)
{
	auto_buffer struct buffer words = { 0 };

	json_string(json_get(run->result, "stderr"), &words);
	screen_write(STDERR_FILENO, words.data, words.size);
	advice_note(run);
}

void scoreboard_reply(struct scoreboard *board, const struct failed_run *run, size_t count)
{
	struct json error = json_get(run->result, "error"),
		    status = json_get(run->result, "status");
	struct label fault = reply_label(run->result, "fault");
	size_t end = board->listed + count;

	clear_progress(board);
	if (error.text && board->listed == 0) {
		if (board->json)
			screen_print_json(run->result);
		request_check_reply(run->result);
	}
	if (error.text) {
		buffer_add(&board->error, error.text, error.size);
		return;
	}
	board->cancelled = json_equals(status, "cancelled");
	board->not_compiled = json_equals(status, "compile_error");
	if (*fault.text)
		FORMAT(board->fault, "%s", fault.text);
	if (board->listed == 0 || board->not_compiled)
		keep_fields(board, run->result);
	if (board->not_compiled && !board->json)
		report_compiler(run);
	FOR_EACH_ITEM(result, json_get(run->result, "cases")) {
		if (board->listed == end)
			request_check(-EBADMSG);
		list_case(board, run, result);
	}
	/* Else the next request's verdicts would be given to the wrong names. */
	if (board->listed != end && !scoreboard_is_closed(board))
		request_check(-EBADMSG);
	draw_progress(board);
}

bool scoreboard_is_closed(const struct scoreboard *board)
{
	return board->error.size || board->not_compiled || board->cancelled;
}

static const char *status_word(const struct scoreboard *board)
{
	if (board->passed == board->suite->count)
		return "ok";
	return board->not_compiled ? "compile_error" : board->cancelled ? "cancelled" : "error";
}

static void end_json(struct buffer *out, const struct scoreboard *board)
{
	buffer_puts(out, "]");
	json_add_text(out, "status", status_word(board));
	json_add_number(out, "passed", board->passed);
	if (*board->fault)
		json_add_text(out, "fault", board->fault);
	if (board->error.size)
		json_add_raw(out, "error", board->error.data);
	if (board->fields.size)
		json_add_raw(out, NULL, board->fields.data);
	buffer_puts(out, "}\n");
}

static void end_table(struct buffer *out, const struct scoreboard *board)
{
	buffer_add(out, board->reasons.data, board->reasons.size);
	buffer_printf(out, "%s%zu of %zu passed", board->not_compiled ? "" : "\n", board->passed,
		      board->suite->count);
	for (size_t i = 0; i < MAX_VERDICTS && board->tallies[i].count && !board->not_compiled;
	     i++) {
		buffer_printf(out, "%s %zu ", i ? "," : ":", board->tallies[i].count);
		screen_quote(out, board->tallies[i].verdict);
	}
	buffer_puts(out, board->not_compiled && !*board->fault ? ": the program did not compile\n"
							       : "\n");
}

static int conclude(const struct scoreboard *board)
{
	struct json error = { board->error.data, board->error.size };

	if (error.size)
		note("the skipped cases were refused: %s (%s)", reply_label(error, "message").text,
		     reply_label(error, "code").text);
	if (same(board->fault, "checker"))
		note("could not judge: the checker failed, which is not the program's fault");
	else if (*board->fault)
		note("could not judge: a fault of snipd's or the machine's (%s); try again",
		     board->fault);
	if (error.size || *board->fault)
		return EXIT_TROUBLE;
	if (board->passed == board->suite->count)
		return 0;
	if (board->cancelled)
		return 128 + SIGINT;
	if (board->suite->converted && !board->not_compiled)
		note("files saved on Windows were read as plain text; --binary sends them as they "
		     "are");
	return 1;
}

int scoreboard_finish(struct scoreboard *board)
{
	auto_buffer struct buffer out = { 0 };

	clear_progress(board);
	while (board->listed < board->suite->count)
		list_case(board, NULL, (struct json){ SKIPPED, strlen(SKIPPED) });
	(board->json ? end_json : end_table)(&out, board);
	screen_print(&out);

	int status = conclude(board);
	buffer_free(&board->reasons);
	buffer_free(&board->fields);
	buffer_free(&board->error);
	return status;
}
