/*
 * snipctl judge: runs a program on a folder of cases. All of them are read once before anything
 * runs, to find what is wrong with them, and then again a request's worth at a time.
 */
#include <math.h>
#include <poll.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"
#include "snipctl/scoreboard.h"
#include "snipctl/stream.h"

/* Well within what a request may hold, as its cases share one allowance for their output. */
#define CASES_PER_REQUEST 1000
#define BYTES_PER_REQUEST (16 * MIB)
#define REQUEST_END "]}"
/* After `busy`, the pause doubles from the first to the last: about a minute in all. */
#define FIRST_PAUSE_MS 125
#define LAST_PAUSE_MS 32000

struct judge {
	struct options options;
	struct json info;
	struct buffer head; /* the start of every request, up to its first case */
	struct suite suite;
	struct stream stream;
	struct scoreboard board;
};

static void check_options(struct options *options)
{
	const char *compare = options->compare;

	if (!options->folder)
		die("expected PROGRAM and FOLDER, as in 'snipctl judge main.cpp tests'");
	if (options->checker && (compare || options->tolerance))
		die("--checker takes the place of --compare and --tolerance; give one or the "
		    "other");
	if (options->checker_lang && !options->checker)
		die("--checker-lang needs --checker");
	if (compare && !same(compare, "lines") && !same(compare, "exact") &&
	    !same(compare, "tokens"))
		die("--compare %s: expected lines, tokens or exact", compare);
	if (options->tolerance && compare && !same(compare, "tokens"))
		die("--tolerance works only with --compare tokens");
	if (options->tolerance)
		options->compare = "tokens";
}

static void add_tolerance(struct buffer *request, const char *typed)
{
	char *end;
	double tolerance = strtod(typed, &end);

	if (end == typed || *end || !isfinite(tolerance) || tolerance < 0)
		die("--tolerance %s: expected a number that is not negative, such as 1e-6 or 0.001",
		    typed);
	json_key(request, "tolerance");
	buffer_printf(request, "%.17g", tolerance);
}

static void add_code(struct buffer *request, const char *path)
{
	auto_buffer struct buffer code = { 0 };

	source_read_text(path, &code);
	json_key(request, "code");
	json_put_string(request, code.data, code.size);
}

static const char *choose_language(const char *named, const char *path, const char *flag)
{
	const char *language = named ?: source_extension(path);

	if (!language)
		die("say which language %s is with %s; 'snipctl languages' lists them", path, flag);
	return language;
}

static void write_head(struct judge *judge)
{
	struct options *options = &judge->options;
	struct buffer *head = &judge->head;

	buffer_puts(head, "{");
	json_add_text(head, "id", judge->stream.id);
	add_code(head, options->file);
	options->lang = choose_language(options->lang, options->file, "--lang");
	request_add_flags(head, options, project_find(options));
	request_add_text(head, "compare", options->compare);
	if (options->tolerance)
		add_tolerance(head, options->tolerance);
	if (options->checker) {
		json_add_raw(head, "checker", "{");
		add_code(head, options->checker);
		options->checker_lang =
			choose_language(options->checker_lang, options->checker, "--checker-lang");
		request_add_text(head, "language", options->checker_lang);
		buffer_puts(head, "}");
	}
	json_add_bool(head, "stop_on_failure", options->stop_on_failure);
	json_add_bool(head, "stream", true);
	json_add_raw(head, "cases", "[");
}

/* What a checker may be given, or 0 if policy does not say. */
static uint64_t checker_room(const struct options *options)
{
	auto_buffer struct buffer request = { 0 }, store = { 0 };
	uint64_t most = 0, bytes;

	buffer_puts(&request, "{\"op\":\"policy\"");
	request_add_text(&request, "language", options->checker_lang);
	request_add_text(&request, "tier", options->tier);
	buffer_puts(&request, "}");
	FOR_EACH_ITEM(profile, json_get(request_ask(request.data, &store), "profiles"))
		FOR_EACH_ITEM(rule, json_get(profile, "rules"))
			if (json_equals(json_get(rule, "key"), "max_files_size") &&
			    parse_size(reply_label(rule, "value").text, &bytes) == 0)
				most = MAX(most, bytes);
	return most;
}

static void check_cases(struct judge *judge)
{
	uint64_t room = judge->options.checker ? checker_room(&judge->options) : 0;

	for (size_t i = 0; i < judge->suite.count; i++) {
		auto_buffer struct buffer item = { 0 };
		const struct test_case *c = &judge->suite.cases[i];
		size_t size = suite_encode(&judge->suite, i, &item);

		if (judge->head.size + item.size + strlen(REQUEST_END) >= CONNECTION_MAX_LINE)
			die("%s and %s are too large: as JSON, with the program, a case must fit "
			    "in "
			    "one request, of %s",
			    c->input, c->answer, size_text(CONNECTION_MAX_LINE).text);
		if (room && size >= room)
			die("%s and %s are too large for a checker, whose three files must fit in "
			    "policy's max_files_size, %s",
			    c->input, c->answer, size_text(room).text);
	}
}

/* Writes the request for the cases from `first` on, and returns how many it took. */
static size_t write_request(struct judge *judge, size_t first, struct buffer *request)
{
	size_t most = MIN(judge->head.size + BYTES_PER_REQUEST, CONNECTION_MAX_LINE - KIB);
	size_t count = 0;

	buffer_add(request, judge->head.data, judge->head.size);
	for (; count < CASES_PER_REQUEST && first + count < judge->suite.count; count++) {
		size_t before = request->size;

		suite_encode(&judge->suite, first + count, request);
		if (count && request->size > most) {
			request->size = before;
			break;
		}
	}
	buffer_puts(request, REQUEST_END);
	return count;
}

static struct json ask(struct judge *judge, const struct buffer *request)
{
	for (int pause_ms = FIRST_PAUSE_MS;; pause_ms *= 2) {
		struct json reply = stream_run(&judge->stream, request);

		if (!json_equals(json_get(json_get(reply, "error"), "code"), "busy") ||
		    pause_ms > LAST_PAUSE_MS || judge->stream.interrupted)
			return reply;
		poll(NULL, 0, pause_ms);
	}
}

static void run_cases(struct judge *judge)
{
	struct scoreboard *board = &judge->board;

	while (board->listed < judge->suite.count && !scoreboard_is_closed(board) &&
	       !(judge->options.stop_on_failure && board->passed < board->listed)) {
		auto_buffer struct buffer request = { 0 };
		size_t count = write_request(judge, board->listed, &request);
		struct failed_run run = {
			.request = { request.data, request.size },
			.result = ask(judge, &request),
			.info = judge->info,
		};

		scoreboard_reply(board, &run, count);
		board->cancelled |= judge->stream.interrupted;
	}
}

int command_judge(const struct options *typed)
{
	auto_buffer struct buffer info = { 0 };
	struct judge judge = {
		.options = *typed,
		.suite.binary = typed->binary,
		.stream = { .connection = CONNECTION_CLOSED,
			    .id = "snipctl",
			    .input_fd = -1,
			    .on_event = scoreboard_event,
			    .context = &judge.board },
	};

	check_options(&judge.options);
	write_head(&judge);
	suite_find(&judge.suite, typed->folder);
	check_cases(&judge);
	judge.info = request_info(&info);
	scoreboard_start(&judge.board, &judge.suite, typed->json);
	run_cases(&judge);

	int status = scoreboard_finish(&judge.board);
	stream_free(&judge.stream);
	suite_free(&judge.suite);
	buffer_free(&judge.head);
	return status;
}
