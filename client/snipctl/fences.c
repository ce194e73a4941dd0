/*
 * To CommonMark, a tag starts a block of HTML that swallows any fence up to the next empty line,
 * and reasoning is text like any other. So the reply is gone through first, line by line. The
 * lines inside the answer's fences are never altered.
 */
#include "snipctl/fences.h"

#include <strings.h>

/* What may stand before a fence, in a list or a quote. */
#define MARGIN " \t>-+*.)0123456789"
#define BLANKS " \t"

static const struct marks {
	const char *open, *close;
} reasoning_marks[] = {
	{ "<think>", "</think>" },
	{ "<thinking>", "</thinking>" },
	{ "<thought>", "</thought>" },
	{ "<reasoning>", "</reasoning>" },
	{ "<scratchpad>", "</scratchpad>" },
	{ "<seed:think>", "</seed:think>" },
	{ "[THINK]", "[/THINK]" },
	{ "◁think▷", "◁/think▷" },
	{ "<|begin_of_thought|>", "<|end_of_thought|>" },
	{ "<|START_THINKING|>", "<|END_THINKING|>" },
	{ "<|channel|>analysis<|message|>", "<|channel|>final<|message|>" },
};

struct reader {
	struct buffer *markdown;
	struct answer *answer;
	const struct marks *reasoning; /* those that it is inside */
	struct {
		char sign; /* 0 outside a fence */
		size_t length, margin, quotes;
		bool names_reasoning;
	} fence;
};

/* Of the <tag> or [TAG] that starts here, or 0. */
static size_t tag_length(const char *at)
{
	size_t length = *at == '<'   ? strcspn(at, ">")
			: *at == '[' ? 1 + strspn(at + 1, "/_ABCDEFGHIJKLMNOPQRSTUVWXYZ")
				     : 0;

	return length && at[length] == (*at == '<' ? '>' : ']') ? length + 1 : 0;
}

static const char *skip_tags(const char *at)
{
	for (at += strspn(at, BLANKS); tag_length(at); at += strspn(at, BLANKS))
		at += tag_length(at);
	return at;
}

/* Of `mark` if it starts here, or 0. A <tag> may be in any case, and have attributes. */
static size_t mark_length(const char *at, const char *mark)
{
	size_t last = strlen(mark) - 1;

	if ((*mark == '<' ? strncasecmp : strncmp)(at, mark, last) != 0)
		return 0;
	if (mark[last] == '>' && at[last] == ' ')
		last += strcspn(at + last, "<>");
	return at[last] == mark[strlen(mark) - 1] ? last + 1 : 0;
}

static size_t count_quotes(const char *line, size_t size)
{
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += line[i] == '>';
	return count;
}

static size_t fence_length(const char *at)
{
	size_t length = strspn(at, *at == '~' ? "~" : "`");

	return length >= 3 ? length : 0;
}

/* What follows the first mark of reasoning in prose. One in quotes is only being talked about. */
static const char *find_mark(const char *line, const struct marks **marks, bool *opens)
{
	for (const char *at = line; *at; at++) {
		for (size_t i = 0; i < COUNT(reasoning_marks); i++) {
			*marks = &reasoning_marks[i];
			*opens = mark_length(at, (*marks)->open);
			size_t length = mark_length(at, *opens ? (*marks)->open : (*marks)->close);

			if (length &&
			    (at == line || !strchr("`'\"", at[-1]) || at[-1] != at[length]))
				return at + length;
		}
	}
	return NULL;
}

static void keep(struct reader *reader, const char *text, size_t size)
{
	if (!reader->reasoning)
		buffer_add(reader->markdown, text, size);
}

static void keep_line(struct reader *reader, const char *text, size_t size)
{
	keep(reader, text, size);
	keep(reader, "\n", 1);
}

static void pass_mark(struct reader *reader, const struct marks *marks, bool opens)
{
	/* A chat template may have written the opening mark, so that the reply starts inside. */
	if (!opens && !reader->reasoning)
		buffer_consume(reader->markdown, reader->markdown->size);
	if (opens && !reader->reasoning)
		reader->reasoning = marks;
	else if (!opens && reader->reasoning == marks)
		reader->reasoning = NULL;
	reader->answer->has_reasoning = true;
}

/* Each of these two returns what is left of the line, or NULL. */
static const char *read_prose(struct reader *reader, const char *line)
{
	const struct marks *marks;
	bool opens;
	const char *rest = find_mark(line, &marks, &opens);

	if (rest) {
		keep(reader, "\n", 1);
		pass_mark(reader, marks, opens);
		return rest + strspn(rest, BLANKS);
	}

	size_t margin = strspn(line, MARGIN);
	const char *text = skip_tags(line + margin);
	size_t length = fence_length(text);

	keep(reader, line, margin);
	keep_line(reader, text, strlen(text));
	if (length && (*text == '~' || !strchr(text + length, '`')))
		reader->fence = (typeof(reader->fence)){ *text, length, margin,
							 count_quotes(line, margin), false };
	return NULL;
}

/* Reasoning may end with a fence still open. Elsewhere in a line, the mark is part of the code. */
static bool ends_reasoning(struct reader *reader, const char *line)
{
	if (reader->reasoning)
		return mark_length(line, reader->reasoning->close);
	for (size_t i = 0; i < COUNT(reasoning_marks) && !reader->answer->has_reasoning; i++) {
		size_t length = mark_length(line, reasoning_marks[i].close);
		const char *rest = line + length + strspn(line + length, BLANKS);

		reader->fence.names_reasoning |= strcasestr(line, reasoning_marks[i].open) != NULL;
		if (length && (!*rest || fence_length(rest)))
			return !reader->fence.names_reasoning;
	}
	return false;
}

static const char *read_code(struct reader *reader, const char *line)
{
	size_t margin = strspn(line, BLANKS ">");
	size_t length = line[margin] == reader->fence.sign ? fence_length(line + margin) : 0;
	const char *rest = line + margin + length;
	const char *next = rest + strspn(rest, BLANKS);
	bool tag_follows =
		starts_with(next, "</") || starts_with(next, "[/") || starts_with(next, "<|");

	if (ends_reasoning(reader, line)) {
		reader->fence.sign = 0;
		return line;
	}
	if (length < reader->fence.length || margin > reader->fence.margin + 3 ||
	    (memchr(line, '\t', margin) && margin > reader->fence.margin) ||
	    count_quotes(line, margin) != reader->fence.quotes ||
	    (*skip_tags(rest) && !tag_follows)) {
		keep_line(reader, line, strlen(line));
		return NULL;
	}
	keep_line(reader, line, margin + length);
	reader->fence.sign = 0;
	return rest;
}

void fences_read(const char *reply, struct buffer *markdown, struct answer *answer)
{
	auto_free char *copy = must(strdup(reply));
	struct reader reader = { .markdown = markdown, .answer = answer };

	buffer_puts(markdown, "");
	for (char *rest = copy; rest && *rest;)
		for (const char *line = strsep(&rest, "\n"); line;)
			line = reader.fence.sign ? read_code(&reader, line)
						 : read_prose(&reader, line);
	answer->cut_in_reasoning = reader.reasoning;
	answer->cut_in_fence = reader.fence.sign && !reader.reasoning;
}
