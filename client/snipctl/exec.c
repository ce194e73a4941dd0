/* snipctl exec: runs one snippet, and stands in for it as a plain command would. */

#include "base/glob.h"
#include "base/json_write.h"
#include "lib/advice.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"
#include "snipctl/draft.h"
#include "snipctl/save.h"
#include "snipctl/stream.h"

static bool code_is_on_stdin(const struct options *options)
{
	return !options->code && (!options->file || same(options->file, "-"));
}

static void check_sources(const struct options *options)
{
	if (options->code && options->file)
		die("give FILE or -c, not both; the program's arguments go after --");
	if (options->stdin_file && options->no_stdin)
		die("give --stdin or -n, not both");
	if (options->recover && options->no_recover)
		die("give --recover or --no-recover, not both");
	if (options->file && !code_is_on_stdin(options) && access(options->file, F_OK) < 0 &&
	    (errno == ENOENT || errno == ENAMETOOLONG || errno == ENOTDIR))
		die("no such file: %.200s (to run this text as code, put -c before it)",
		    options->file);
}

/* Its entry of `session_list`, which `store` holds. Absent if no such session is open. */
static struct json find_session(const char *name, struct buffer *store)
{
	struct json reply = request_ask("{\"op\":\"session_list\"}", store);

	request_check_reply(reply);
	FOR_EACH_ITEM(session, json_get(reply, "sessions"))
		if (json_equals(json_get(session, "name"), name))
			return session;
	return (struct json){ 0 };
}

static const char *choose_language(const struct options *options, struct json session)
{
	static struct label kept;
	const char *extension = source_extension(options->file);

	if (options->lang)
		return options->lang;
	if (extension)
		return extension;

	kept = reply_label(session, "language");
	if (*kept.text)
		return kept.text;
	if (session.text)
		die("session '%s' was lost with an earlier daemon; after 'snipctl session "
		    "close %s', open it again with --lang",
		    options->session, options->session);
	if (options->database)
		return "sql";
	if (options->session)
		die("no session '%s' is open; to open one, name its language with --lang",
		    options->session);
	die("say which language this is with --lang; 'snipctl languages' lists them");
}

/* Any language may extend another, so it is an engine only if that one stands for engines. */
static bool is_sql(const char *name)
{
	auto_buffer struct buffer store = { 0 };
	struct json info = request_info(&store), language = info_language(info, name);
	struct label parent = reply_label(language, "extends");

	return json_get(language, "engine").text || same(parent.text, "sql") ||
	       json_get(info_language(info, parent.text), "engine").text;
}

static void add_code(struct buffer *request, const struct options *options)
{
	auto_buffer struct buffer code = { 0 };

	if (options->code) {
		const char *last = strrchr(options->code, '\r');

		/* As from -c "$(cat FILE)". Elsewhere in one line, a CR may be meant. */
		if (last && !last[1] && last != strchr(options->code, '\r') &&
		    !strchr(options->code, '\n'))
			die("the lines after -c end in CR alone; give the file itself, or use LF");
		request_add_text(request, "code", options->code);
		return;
	}
	if (code_is_on_stdin(options) && isatty(STDIN_FILENO))
		note("type the code, then Ctrl-D on a line of its own");
	source_read_text(options->file, &code);
	json_key(request, "code");
	json_put_string(request, code.data, code.size);
}

static int open_input(const struct options *options)
{
	if (options->stdin_file)
		return source_open(options->stdin_file);
	return options->no_stdin || code_is_on_stdin(options) ? -1 : source_open(NULL);
}

/* Returns true if anything was cut. */
static bool report_cuts(const struct options *options, struct json result)
{
	struct json truncated = json_get(result, "truncated");
	bool cut = false;

	for (struct json key, amount = { 0 }; json_next(truncated, &key, &amount); cut = true) {
		struct label what = label_of(key), count = label_of(amount);

		if (same(what.text, "files") || same(what.text, "images"))
			note("%s of the %s did not come back: policy caps their number and size",
			     count.text, what.text);
		else if (same(what.text, "tables"))
			note("the tables were cut: in full they take %s bytes; --format csv "
			     "streams "
			     "every row",
			     count.text);
		else
			note("%s was cut: the run wrote %s bytes%s", what.text, count.text,
			     options->no_stream ? "; without --no-stream the cap is higher" : "");
	}
	return cut;
}

static void report_unmatched(const struct options *options, struct json files)
{
	auto_buffer struct buffer names = { 0 };

	for (struct json key, data = { 0 }; json_next(files, &key, &data);) {
		json_string(key, &names);
		buffer_add(&names, "", 1);
	}
	for (size_t i = 0, at; i < options->fetch.count; i++) {
		const char *pattern = request_pattern(options->fetch.items[i]);

		for (at = 0; at < names.size && !glob_matches(pattern, names.data + at);)
			at += strlen(names.data + at) + 1;
		if (at >= names.size && pattern[0] == '/')
			note("--fetch '%s' matched no file in the sandbox", pattern);
		else if (at >= names.size)
			note("--fetch '%s' matched no file in $SNIP_FILES%s", pattern,
			     options->workspace || options->project ? ", which is not the workspace"
								    : "");
	}
}

/* That the state was kept goes without saying, unless the sandbox stopped the call. */
static void report_session(const char *name, struct json result)
{
	struct json state = json_get(result, "session_state"), status = json_get(result, "status");

	if (json_equals(state, "new"))
		note("session '%s' is new", name);
	else if (json_equals(state, "lost"))
		note("session '%s' has lost its state; a call with --lang and its other options "
		     "opens it afresh",
		     name);
	else if (json_equals(state, "rolled_back"))
		note("session '%s' was rolled back: it has its state from before this call", name);
	else if (state.text && !json_equals(status, "ok") && !json_equals(status, "error"))
		note("session '%s' has kept its state", name);
}

/* It is no part of this run's output, which a pipe may be reading, so all of it goes to stderr. */
static void report_earlier(struct json earlier)
{
	static const char *const streams[] = { "stdout", "stderr" };

	for (size_t i = 0; i < COUNT(streams); i++) {
		auto_buffer struct buffer text = { 0 };

		json_string(json_get(earlier, streams[i]), &text);
		if (!text.size)
			continue;
		if (text.data[text.size - 1] != '\n')
			buffer_puts(&text, "\n");
		note("earlier, between calls, the session wrote to %s%s:", streams[i],
		     json_get(json_get(earlier, "truncated"), streams[i]).text
			     ? " (only the end is kept)"
			     : "");
		screen_write(STDERR_FILENO, text.data, text.size);
		screen_settle();
	}
}

/* Prints all that follows the run's output, and returns the exit status. */
static int conclude(const struct options *options, struct stream *stream, struct failed_run *run)
{
	auto_buffer struct buffer store = { 0 };
	struct json result = run->result, tables = json_get(result, "tables");
	int status = (int)reply_number(result, "exit_code");

	stream_print(stream, STDOUT_FILENO, result, "stdout");
	stream_print(stream, STDERR_FILENO, result, "stderr");
	run->tells_verdict = stream_settle(stream, result);
	if (json_equals(json_get(result, "status"), "signal"))
		note("the program was ended by %s", reply_label(result, "signal").text);
	if (tables.text)
		screen_print_json(tables);

	bool saved = save_result(options, result), cut = report_cuts(options, result);
	if (json_equals(json_get(result, "status"), "compile_error"))
		note("the program did not compile, so nothing ran");
	else if (!json_get(json_get(result, "truncated"), "files").text)
		report_unmatched(options, json_get(result, "files"));
	report_earlier(json_get(result, "earlier"));
	if (options->session)
		report_session(options->session, result);

	struct json value = json_get(result, "value");
	if (value.text)
		screen_print_json(value);
	screen_settle();
	if (status == 0 && !cut)
		return saved ? 0 : EXIT_TROUBLE;

	/* The run is over: a daemon that stops now costs only the detail of the advice. */
	auto_connection struct connection connection = CONNECTION_CLOSED;
	if (connection_open(&connection) == 0)
		connection_ask(&connection, "{\"op\":\"info\"}", &store, &run->info);
	run->errors = stream->errors.data;

	/* What a pure run prints is only its log: the value is never cut. */
	struct json tier = info_tier(run->info, reply_label(result, "tier").text);
	run->cut = cut && !json_is_true(json_get(tier, "pure"));
	advice_note(run);
	return !saved || run->cut ? EXIT_TROUBLE : status;
}

static bool can_recover(const struct options *options, const struct project *project,
			struct json session)
{
	auto_buffer struct buffer store = { 0 };
	struct label tier = reply_label(session, "tier");

	return info_can_recover(request_info(&store), options->lang, options->tier ?: tier.text,
				project->workspace || *reply_label(session, "workspace").text);
}

int command_exec(const struct options *typed)
{
	auto_buffer struct buffer request = { 0 }, sessions = { 0 };
	struct options options = *typed;

	check_sources(&options);
	draft_prepare(&options);

	struct json session =
		options.session ? find_session(options.session, &sessions) : (struct json){ 0 };
	struct label kept = reply_label(session, "workspace");

	options.lang = choose_language(&options, session);
	if ((options.patch || options.apply) && !options.tier && !*kept.text)
		options.tier = "draft";

	const struct project *project = project_find(&options);
	if (options.session && !session.text && project->programs.count)
		note("give --project in the session's later calls too, to keep those on PATH");
	if (options.session && !options.recover && !options.no_recover)
		options.recover = can_recover(&options, project, session);
	if (!options.format && !options.json && isatty(STDOUT_FILENO) && is_sql(options.lang))
		options.format = "table";

	__attribute__((cleanup(stream_free))) struct stream stream = {
		.connection = CONNECTION_CLOSED,
		.id = options.id ? options.id : "snipctl",
		.input_fd = open_input(&options),
	};
	buffer_puts(&request, "{");
	request_add_flags(&request, &options, project);
	add_code(&request, &options);
	json_add_bool(&request, "stream", !options.json && !options.no_stream);
	stream_end_request(&stream, &request);
	if (options.out)
		save_prepare(options.out);

	struct failed_run run = { .request = { request.data, request.size }, .may_look = true };
	run.result = stream_run(&stream, &request);
	if (options.json)
		screen_print_json(run.result);
	request_check_reply(run.result);

	int status = 0;
	if (!options.json)
		status = conclude(&options, &stream, &run);
	else if (options.out && !save_result(&options, run.result))
		status = EXIT_TROUBLE;

	int outcome = draft_conclude(&options, project->workspace ?: kept.text, run.result);
	screen_settle();
	return outcome == EXIT_TROUBLE ? outcome : status ?: outcome;
}
