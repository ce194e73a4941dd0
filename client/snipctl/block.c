/*
 * snipctl block: runs the code block of a model's reply once a person has seen it and said yes.
 * The reply and the run's output are both foreign, and neither may pass for one of the questions.
 */
#include <cmark.h>
#include <fcntl.h>
#include <inttypes.h>
#include <termios.h>

#include "base/json_write.h"
#include "lib/advice.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"
#include "snipctl/fences.h"
#include "snipctl/question.h"

enum {
	EXIT_RUN_FAILED = 1,
	EXIT_NO_BLOCK = 3,
};

/* The entry of `info` for a block's tag, if the tier serves that language. */
static struct json language_of(cmark_node *node, struct json info, const char *tier)
{
	const char *words = cmark_node_get_fence_info(node);

	if (!words || !*words)
		return (struct json){ 0 };

	auto_free char *tag = must(strndup(words, strcspn(words, " \t")));
	auto_free char *extension = format(".%s", tag);
	struct json language = info_language(info, tag);

	if (!language.text)
		language = info_language(info, extension);
	return reply_lists(json_get(language, "tiers"), tier) ? language : (struct json){ 0 };
}

/* Appends the first block that the tier can run, and returns its language. */
static struct json find_block(const char *path, struct json info, const char *tier,
			      struct buffer *code, struct answer *answer)
{
	auto_buffer struct buffer reply = { 0 }, markdown = { 0 };
	struct json language = { 0 };

	source_read_text(path, &reply);
	if (strlen(reply.data) != reply.size)
		die("the reply holds a NUL byte; save it as UTF-8 text");
	fences_read(reply.data, &markdown, answer);

	cmark_node *root = must(cmark_parse_document(markdown.data, markdown.size, 0));
	cmark_iter *nodes = must(cmark_iter_new(root));
	while (!language.text && cmark_iter_next(nodes) != CMARK_EVENT_DONE) {
		cmark_node *node = cmark_iter_get_node(nodes);

		language = language_of(node, info, tier);
		if (language.text)
			buffer_puts(code, cmark_node_get_literal(node));
	}
	cmark_iter_free(nodes);
	cmark_node_free(root);
	return language;
}

static void report_no_block(struct json info, const char *tier, const struct answer *answer)
{
	auto_buffer struct buffer tags = { 0 };

	buffer_puts(&tags, "");
	FOR_EACH_ITEM(language, json_get(info, "languages"))
		if (reply_lists(json_get(language, "tiers"), tier))
			buffer_printf(&tags, " %s", reply_label(language, "name").text);
	note("no fenced code block%s is tagged with a language of the tier %s:%s",
	     answer->has_reasoning ? " outside the model's reasoning" : "", tier, tags.data);
}

static const char *cut_off(const struct answer *answer)
{
	if (answer->cut_in_fence)
		return "the reply was cut off: its last fence is never closed, so code may be "
		       "missing";
	return answer->cut_in_reasoning ? "the reply was cut off: its reasoning never ends" : NULL;
}

static bool may_execute(int tty, const struct options *options, const struct project *project,
			const struct buffer *code, const char *warning)
{
	auto_buffer struct buffer question = { 0 }, rights = { 0 };

	buffer_printf(&rights, "Tier: %s", options->tier);
	if (project->workspace)
		buffer_printf(&rights, ", workspace: %s", project->workspace);
	for (size_t i = 0; i < project->mounts.count; i++)
		buffer_printf(&rights, ", mount: %s", project->mounts.items[i]);
	if (options->database)
		buffer_printf(&rights, ", database: %s", options->database);
	/* The rest of a pasted reply must not answer the question. */
	if ((!options->file || same(options->file, "-")) && isatty(STDIN_FILENO))
		tcflush(tty, TCIFLUSH);
	buffer_puts(&question, "\033[0m");
	question_show(&question, code, true);
	if (warning)
		buffer_printf(&question, "Warning: %s.\n", warning);
	screen_quote(&question, rights.data);
	buffer_printf(&question, "\nExecute %s code in sandbox? [y/N] ", options->lang);
	return question_ask(tty, &question, false);
}

static bool may_attach(int tty, const struct buffer *attachment)
{
	auto_buffer struct buffer question = { 0 };

	question_show(&question, attachment, false);
	buffer_puts(&question, "Attach output to conversation? [Y/n] ");
	return question_ask(tty, &question, true);
}

/* The fence is longer than any run of backticks inside, so nothing there can close it. */
static void add_section(struct buffer *out, const char *title, const char *tag, const char *data,
			size_t size)
{
	auto_buffer struct buffer fence = { 0 };

	if (size == 0)
		return;
	buffer_puts(&fence, "```");
	for (size_t i = 0, run = 0; i < size; i++) {
		run = data[i] == '`' ? run + 1 : 0;
		if (run == fence.size)
			buffer_puts(&fence, "`");
	}
	buffer_printf(out, "\n%s:\n\n%s%s\n", title, fence.data, tag);
	buffer_add(out, data, size);
	buffer_printf(out, "%s%s\n", data[size - 1] == '\n' ? "" : "\n", fence.data);
}

static void add_stream(struct buffer *out, struct failed_run *run, const char *name)
{
	struct json result = run->result;
	auto_buffer struct buffer text = { 0 };
	uint64_t written = reply_number(json_get(result, "truncated"), name);
	auto_free char *cut = format("%s (cut; it was %" PRIu64 " bytes)", name, written);

	json_string(json_get(result, name), &text);

	size_t verdict = same(name, "stderr") ? advice_verdict_size(&text, result) : 0;
	run->tells_verdict |= verdict > 0;
	add_section(out, written ? cut : name, "text", text.data, text.size - verdict);
}

static void add_attachment(struct buffer *out, struct failed_run *run)
{
	auto_buffer struct buffer advice = { 0 };
	struct json result = run->result, value = json_get(result, "value");
	struct label status = reply_label(result, "status");

	buffer_printf(out, "The %s block %s. Status: %s, exit code %" PRIu64 ".\n",
		      reply_label(result, "language").text,
		      same(status.text, "compile_error") ? "did not compile" : "ran in the sandbox",
		      status.text, reply_number(result, "exit_code"));
	if (json_get(result, "signal").text)
		buffer_printf(out, "It was ended by %s.\n", reply_label(result, "signal").text);
	if (json_next(json_get(result, "images"), NULL, &(struct json){ 0 }))
		buffer_puts(out, "It drew images, which this message cannot carry.\n");
	if (json_equals(
		    json_get(info_tier(run->info, reply_label(result, "tier").text), "workspace"),
		    "draft"))
		buffer_puts(out, "It ran in a draft, so none of the user's files changed.\n");
	add_stream(out, run, "stdout");
	add_stream(out, run, "stderr");
	advice_append(&advice, run);
	add_section(out, "What would help", "text", advice.data, advice.size);
	add_section(out, "Value", "json", value.text, value.size);
}

int command_block(const struct options *typed)
{
	auto_buffer struct buffer info = { 0 }, code = { 0 }, request = { 0 }, result = { 0 };
	auto_buffer struct buffer attachment = { 0 };
	struct failed_run run = { .info = request_info(&info) };
	struct label tier = reply_label(request_tier(run.info, typed->tier), "name");
	struct answer answer = { 0 };
	struct json language = find_block(typed->file, run.info, tier.text, &code, &answer);
	const char *warning = cut_off(&answer);
	struct label name = reply_label(language, "name");
	struct options options = *typed;

	if (warning && (options.yes || !language.text))
		note("%s", warning);
	if (!language.text) {
		report_no_block(run.info, tier.text, &answer);
		return EXIT_NO_BLOCK;
	}
	options.tier = tier.text;
	options.lang = name.text;

	const struct project *project = project_find(&options);
	buffer_puts(&request, "{");
	request_add_flags(&request, &options, project);
	json_add_text(&request, "code", code.data);
	buffer_puts(&request, "}");

	auto_close int tty = options.yes ? -1 : open("/dev/tty", O_RDWR | O_CLOEXEC);
	if (!options.yes && tty < 0) {
		note("nothing ran, as there is no terminal to ask on; a host that has asked "
		     "already "
		     "passes --yes");
		return EXIT_DECLINED;
	}
	if (!options.yes && !may_execute(tty, &options, project, &code, warning))
		return EXIT_DECLINED;

	run.request = (struct json){ request.data, request.size };
	run.result = request_ask(request.data, &result);
	request_check_reply(run.result);
	if (warning)
		buffer_printf(&attachment, "Warning: %s.\n", warning);
	add_attachment(&attachment, &run);

	bool attached = options.yes || may_attach(tty, &attachment);
	if (attached)
		screen_print(&attachment);
	screen_settle();
	if (!json_equals(json_get(run.result, "status"), "ok"))
		return EXIT_RUN_FAILED;
	return attached ? 0 : EXIT_DECLINED;
}
