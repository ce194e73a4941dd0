#include "mcp/excerpt.h"

#include <inttypes.h>

#include "lib/reply.h"
#include "mcp/present.h"
#include "mcp/transcript.h"

/* Every host passes this on uncut. */
#define PAGE ((struct room){ 11000, 800 })
#define LINES_AROUND 2
#define SHOWN_OF_LINE 400

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Output need not be UTF-8, so this gives up after a character's length. */
static size_t character_start(const char *text, size_t at)
{
	for (int i = 0; i < 3 && at && continues_character(text[at]); i++)
		at--;
	return at;
}

size_t excerpt_head(const char *text, size_t size, struct room room)
{
	size_t end = 0;

	for (size_t lines = 0; end < MIN(size, room.bytes) && lines < room.lines;)
		lines += text[end++] == '\n';
	if (end == size)
		return end;

	const char *newline = memrchr(text + end / 2, '\n', end - end / 2);
	return newline ? (size_t)(newline + 1 - text) : character_start(text, end);
}

size_t excerpt_tail(const char *text, size_t size, struct room room)
{
	size_t start = size;

	for (size_t lines = 0; start && size - start < room.bytes; start--)
		if (text[start - 1] == '\n' && ++lines > room.lines)
			break;
	if (!start)
		return size;

	const char *newline = memchr(text + start - 1, '\n', (size - start) / 2);
	return size - (newline ? (size_t)(newline + 1 - text) : character_start(text, start));
}

/* The offset of the newline that ends the line at `at`, or of the text's end. */
static size_t line_end(const struct buffer *text, size_t at)
{
	const char *newline = memchr(text->data + at, '\n', text->size - at);

	return newline ? (size_t)(newline - text->data) : text->size;
}

static size_t line_start(const struct buffer *text, size_t at)
{
	const char *newline = memrchr(text->data, '\n', at);

	return newline ? (size_t)(newline + 1 - text->data) : 0;
}

static size_t line_number(const struct buffer *text, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text->data[i] == '\n';
	return line;
}

void excerpt_name_place(struct buffer *out, const struct buffer *text, size_t offset)
{
	size_t column = offset - line_start(text, offset) + 1;

	buffer_printf(out, "line %zu", line_number(text, offset));
	if (column > 1)
		buffer_printf(out, ", column %zu", column);
}

static size_t offset_of(const struct buffer *text, uint64_t line, uint64_t column)
{
	size_t at = 0;

	for (; line > 1 && at < text->size; line--)
		at = line_end(text, at) + 1;
	if (at >= text->size)
		return text->size;
	return character_start(text->data, at + MIN(MAX(column, 1) - 1, line_end(text, at) - at));
}

/* The first place in the line where one of the words is, which have | between them. */
static const char *find_in_line(const char *line, size_t size, const char *words)
{
	for (const char *at = line; at < line + size; at++)
		for (const char *word = words; *word; word += *word == '|') {
			size_t length = (size_t)(strchrnul(word, '|') - word);

			if (length && length <= (size_t)(line + size - at) &&
			    strncasecmp(at, word, length) == 0)
				return at;
			word += length;
		}
	return NULL;
}

/* As grep -n prints it. Of a long line, only what is around `match`, which may be NULL. */
static void add_line(struct buffer *out, const struct buffer *text, size_t number, size_t start,
		     const char *match)
{
	size_t from = start, end = line_end(text, start);

	if (match && (size_t)(match - text->data) > start + SHOWN_OF_LINE / 2 &&
	    end - start > SHOWN_OF_LINE)
		from = character_start(text->data,
				       (size_t)(match - text->data) - SHOWN_OF_LINE / 2);

	size_t size =
		excerpt_head(text->data + from, end - from, (struct room){ SHOWN_OF_LINE, 1 });
	buffer_printf(out, "%zu%c", number, match ? ':' : '-');
	if (from > start)
		buffer_printf(out, "[from column %zu]", from - start + 1);
	buffer_add(out, text->data + from, size);
	buffer_puts(out, from + size < end ? "[...]\n" : "\n");
}

/* Returns where it stopped. */
static size_t add_matches(struct buffer *out, const struct buffer *text, size_t at,
			  const char *words, struct room room)
{
	size_t shown = at, following = 0, lines = 0;

	for (size_t number = line_number(text, at); at < text->size; number++) {
		size_t end = line_end(text, at), back = 0, from = at;
		const char *match = find_in_line(text->data + at, end - at, words);

		if (match &&
		    (out->size + (size_t)(2 * LINES_AROUND + 2) * SHOWN_OF_LINE > room.bytes ||
		     lines >= room.lines))
			return at;
		for (; match && back < LINES_AROUND && from > shown; back++)
			from = line_start(text, from - 1);
		for (lines += back; back; from = line_end(text, from) + 1)
			add_line(out, text, number - back--, from, NULL);
		following = match ? LINES_AROUND + 1 : following;
		if (following) {
			add_line(out, text, number, line_start(text, at), match);
			following--;
			lines++;
			shown = end + 1;
		}
		at = end + 1;
	}
	return text->size;
}

static void add_part(struct buffer *out, const struct buffer *text, const char *name,
		     struct json arguments, struct room room)
{
	auto_buffer struct buffer body = { 0 };
	struct label words = reply_label(arguments, "find");
	size_t start =
		offset_of(text, reply_number(arguments, "line"), reply_number(arguments, "column"));
	size_t end;

	if (*words.text) {
		end = add_matches(&body, text, start, words.text, room);
	} else {
		end = start + excerpt_head(text->data + start, text->size - start, room);
		buffer_add(&body, text->data + start, end - start);
	}
	buffer_printf(out, "%s%s has %zu lines. ", out->size ? "\n" : "", name,
		      line_number(text, text->size - 1));
	if (!body.size) {
		buffer_puts(out,
			    start < text->size ? "None has that text." : "That is past its end.");
		return;
	}
	buffer_puts(out, *words.text ? "Found from " : "From ");
	excerpt_name_place(out, text, start);
	buffer_puts(out, ":");
	present_section(out, name, body.data, body.size);
	if (end == text->size)
		return;
	buffer_printf(out, "\nThere is more: go on with part %s, ", name);
	excerpt_name_place(out, text, end);
}

/* Without a name: every part for a search, and else the longest. */
static unsigned choose_parts(const struct transcript *transcript, struct json arguments)
{
	struct json name = json_get(arguments, "part");
	unsigned chosen = 0;
	size_t longest = 0;

	for (size_t i = 0; i < PARTS; i++) {
		if (name.text ? json_equals(name, part_names[i])
			      : json_get(arguments, "find").text && transcript->parts[i].text.size)
			chosen |= 1U << i;
		if (transcript->parts[i].text.size > transcript->parts[longest].text.size)
			longest = i;
	}
	return chosen || name.text ? chosen : 1U << longest;
}

static int check_numbers(struct json arguments, struct buffer *why_not)
{
	static const char *const names[] = { "run", "line", "column" };

	for (size_t i = 0; i < COUNT(names); i++) {
		if (!json_get(arguments, names[i]).text || reply_number(arguments, names[i]))
			continue;
		buffer_printf(why_not, "%s must be a whole number, from 1", names[i]);
		return -EINVAL;
	}
	return 0;
}

int excerpt_call(UNUSED const struct tool *tool, struct order *order)
{
	auto_buffer struct buffer text = { 0 };
	const struct transcript *transcript =
		transcript_find(reply_number(order->arguments, "run"));
	unsigned chosen = transcript ? choose_parts(transcript, order->arguments) : 0;
	size_t count = (size_t)__builtin_popcount(chosen);

	TRY(check_numbers(order->arguments, &order->why_not));
	if (!count) {
		buffer_puts(&order->why_not,
			    transcript ? "part must be stdout, stderr, value or tables"
				       : "the output of that run is not kept: only that of recent "
					 "calls is. Run the code again");
		return -EINVAL;
	}
	for (size_t i = 0; i < PARTS; i++) {
		const struct buffer *part = &transcript->parts[i].text;

		if (chosen & 1U << i && part->size)
			add_part(&text, part, part_names[i], order->arguments,
				 (struct room){ PAGE.bytes / count, PAGE.lines / count });
		else if (chosen & 1U << i)
			buffer_printf(&text, "%s is empty.", part_names[i]);
	}
	present_text(&order->answer, &text, NULL);
	return 0;
}
