/* A program's words are quoted and kept behind a margin, so that they cannot pass for verdicts. */
#include "snipctl/reasons.h"

#include <inttypes.h>

#include "lib/screen.h"

/* Of longer text, this many lines are shown from each end. */
#define END_LINES ((size_t)8)
#define LINE_BYTES 300

struct label reason_in_brief(struct json result)
{
	struct json difference = json_get(result, "difference");
	struct label brief = reply_label(result, "signal");

	if (json_get(result, "fault").text)
		FORMAT(brief.text, "not judged (%s)", reply_label(result, "fault").text);
	else if (difference.text)
		FORMAT(brief.text, "line %" PRIu64, reply_number(difference, "line"));
	else if (json_equals(json_get(result, "verdict"), "error"))
		FORMAT(brief.text, "exit code %" PRIu64, reply_number(result, "exit_code"));
	return brief;
}

static void add_excerpt(struct buffer *out, const char *title, struct json excerpt)
{
	auto_buffer struct buffer text = { 0 };

	buffer_printf(out, "  %-9s ", title);
	if (json_string(excerpt, &text) < 0) {
		buffer_puts(out, "nothing more\n");
		return;
	}
	buffer_puts(out, "\"");
	screen_quote_bytes(out, text.data, text.size);
	buffer_puts(out, "\"\n");
}

static size_t line_length(const struct buffer *text, size_t at)
{
	const char *end = memchr(text->data + at, '\n', text->size - at);

	return end ? (size_t)(end - text->data) - at : text->size - at;
}

static void add_words(struct buffer *out, const char *title, struct json words)
{
	auto_buffer struct buffer text = { 0 };
	size_t lines = 0;

	if (json_string(words, &text) < 0 || text.size == 0)
		return;
	for (size_t at = 0; at < text.size; at += line_length(&text, at) + 1)
		lines++;
	buffer_printf(out, "  %s:\n", title);
	for (size_t at = 0, line = 0, length; at < text.size; at += length + 1, line++) {
		length = line_length(&text, at);
		if (line < END_LINES || lines - line <= END_LINES) {
			buffer_puts(out, "  | ");
			screen_quote_bytes(out, text.data + at, MIN(length, LINE_BYTES));
			buffer_puts(out, length > LINE_BYTES ? "...\n" : "\n");
		} else if (line == END_LINES) {
			buffer_printf(out, "  ... %zu more lines\n", lines - 2 * END_LINES);
		}
	}
}

static void add_checker(struct buffer *out, struct json checker)
{
	if (!checker.text)
		return;
	buffer_printf(out, "  the checker ended with exit code %" PRIu64 " (",
		      reply_number(checker, "exit_code"));
	screen_quote(out, reply_label(checker, "status").text);
	buffer_puts(out, ")\n");
	add_words(out, "its stdout", json_get(checker, "stdout"));
	add_words(out, "its stderr", json_get(checker, "stderr"));
}

static void add_advice(struct buffer *out, const struct failed_run *run, struct json result)
{
	auto_buffer struct buffer advice = { 0 };
	struct failed_run one = *run;

	one.one_case = result;
	one.cut = json_equals(json_get(result, "verdict"), "output_limit");
	advice_append(&advice, &one);
	for (char *rest = advice.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		buffer_puts(out, "  ");
		screen_quote(out, line);
		buffer_puts(out, "\n");
	}
}

void reason_in_full(struct buffer *out, const char *name, const struct failed_run *run,
		    struct json result)
{
	struct json difference = json_get(result, "difference");
	struct label brief = reason_in_brief(result);
	auto_free char *heading = format("%s: %s%s%s", name, reply_label(result, "verdict").text,
					 *brief.text ? ", " : "", brief.text);

	buffer_puts(out, "\n");
	screen_quote(out, heading);
	buffer_puts(out, "\n");
	if (difference.text) {
		add_excerpt(out, "expected:", json_get(difference, "expected"));
		add_excerpt(out, "got:", json_get(difference, "got"));
	}
	add_words(out, "stderr", json_get(result, "stderr"));
	add_checker(out, json_get(result, "checker"));
	add_advice(out, run, result);
}
