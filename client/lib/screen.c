#include "lib/screen.h"

#include <poll.h>
#include <stdarg.h>
#include <unictype.h>
#include <unistr.h>

#define ESCAPE 0x1b
#define LONGEST_COLOUR 64

static struct screen {
	bool known, terminal, coloured, mid_line;
	struct buffer held; /* the start of a character or of a colour sequence */
} screens[STDERR_FILENO + 1];

/* Whoever shares the descriptor may have made it nonblocking. */
static int put(int fd, const char *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		int n = or_errno(write(fd, data + done, size - done));

		if (n == -EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
		else if (n >= 0)
			done += (size_t)n;
		else if (n != -EINTR)
			return n;
	}
	return 0;
}

static bool is_control(ucs4_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0);
}

static bool is_hidden(ucs4_t character)
{
	uint32_t unseen = UC_CATEGORY_MASK_C | UC_CATEGORY_MASK_Z;

	if (character < 0xa0)
		return is_control(character);
	return uc_is_general_category_withtable(character, unseen) ||
	       uc_is_property_default_ignorable_code_point(character);
}

/* Appends one character as it is, or spelled out if `suspect` says so or it is not UTF-8. */
static size_t add_character(struct buffer *out, const char *data, size_t size,
			    bool (*suspect)(ucs4_t), bool marked)
{
	ucs4_t character;
	int length = u8_mbtoucr(&character, (const uint8_t *)data, size);

	if (length > 0 && !suspect(character)) {
		buffer_add(out, data, (size_t)length);
		return (size_t)length;
	}
	buffer_puts(out, marked ? "\033[7m" : "");
	if (length < 0 || character < 0x20)
		buffer_printf(out, "\\x%02x", (uint8_t)*data);
	else
		buffer_printf(out, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
	buffer_puts(out, marked ? "\033[0m" : "");
	return (size_t)MAX(length, 1);
}

void screen_quote_bytes(struct buffer *out, const char *data, size_t size)
{
	buffer_puts(out, "");
	for (size_t at = 0; at < size;)
		at += add_character(out, data + at, size - at, is_hidden, false);
}

void screen_quote(struct buffer *out, const char *text)
{
	screen_quote_bytes(out, text, strlen(text));
}

static bool hides_in_review(ucs4_t character)
{
	return character != '\n' && character != '\t' && is_hidden(character);
}

void screen_review(struct buffer *out, const char *data, size_t size)
{
	for (size_t at = 0; at < size;)
		at += add_character(out, data + at, size - at, hides_in_review, true);
}

/* A carriage return reaches only the run's own line, and progress bars need it. */
static bool drives_terminal(ucs4_t character)
{
	return character != '\n' && character != '\t' && character != '\r' && is_control(character);
}

/* The length of the colour sequence that starts `held`: 0 if none, -1 if it is too soon to say. */
static int colour_length(const struct buffer *held)
{
	if (held->data[0] != ESCAPE)
		return 0;
	if (held->size == 1)
		return -1;
	if (held->data[1] != '[')
		return 0;

	size_t end = 2 + strspn(held->data + 2, "0123456789;:");
	if (end >= LONGEST_COLOUR)
		return 0;
	if (end == held->size)
		return -1;
	return held->data[end] == 'm' ? (int)end + 1 : 0;
}

static void filter(struct screen *screen, struct buffer *safe, bool last)
{
	struct buffer *held = &screen->held;

	while (held->size) {
		ucs4_t character;
		int colour = colour_length(held);
		bool unfinished = colour < 0 ||
				  u8_mbtoucr(&character, (uint8_t *)held->data, held->size) == -2;

		if (unfinished && !last)
			return;
		if (colour > 0) {
			buffer_add(safe, held->data, (size_t)colour);
			buffer_consume(held, (size_t)colour);
			screen->coloured = true;
			continue;
		}
		buffer_consume(held,
			       add_character(safe, held->data, held->size, drives_terminal, false));
	}
}

void screen_write(int fd, const char *data, size_t size)
{
	auto_buffer struct buffer safe = { 0 };
	struct screen *screen = &screens[fd];

	if (size == 0)
		return;
	if (!screen->known)
		*screen = (struct screen){ .known = true, .terminal = isatty(fd) };
	screen->mid_line = data[size - 1] != '\n';
	if (screen->terminal) {
		buffer_add(&screen->held, data, size);
		filter(screen, &safe, false);
		data = safe.data;
		size = safe.size;
	}

	int r = put(fd, data, size);
	if (r < 0)
		die("write %s: %s", fd == STDOUT_FILENO ? "stdout" : "stderr", strerror(-r));
}

void screen_print(const struct buffer *text)
{
	screen_write(STDOUT_FILENO, text->data, text->size);
}

void screen_print_json(struct json value)
{
	auto_buffer struct buffer line = { 0 };

	screen_settle();
	buffer_puts(&line, screens[STDOUT_FILENO].mid_line ? "\n" : "");
	buffer_add(&line, value.text, value.size);
	buffer_puts(&line, "\n");
	screen_print(&line);
}

void screen_settle(void)
{
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		auto_buffer struct buffer safe = { 0 };

		filter(&screens[fd], &safe, true);
		if (screens[fd].coloured)
			buffer_puts(&safe, "\033[0m");
		screens[fd].coloured = false;
		put(fd, safe.data, safe.size);
	}
}

static void __attribute__((format(printf, 1, 0))) say(const char *pattern, va_list args)
{
	struct screen *out = &screens[STDOUT_FILENO], *err = &screens[STDERR_FILENO];
	auto_buffer struct buffer line = { 0 };
	auto_free char *text = NULL;

	if (vasprintf(&text, pattern, args) < 0)
		abort();
	screen_settle();
	if (err->mid_line || (out->terminal && out->mid_line && isatty(STDERR_FILENO))) {
		buffer_puts(&line, "\n");
		err->mid_line = false;
		out->mid_line &= !out->terminal;
	}
	buffer_puts(&line, "snipctl: ");
	screen_quote(&line, text);
	buffer_puts(&line, "\n");
	put(STDERR_FILENO, line.data, line.size);
}

void note(const char *pattern, ...)
{
	va_list args;

	va_start(args, pattern);
	say(pattern, args);
	va_end(args);
}

void die(const char *pattern, ...)
{
	va_list args;

	va_start(args, pattern);
	say(pattern, args);
	va_end(args);
	_exit(EXIT_TROUBLE);
}
