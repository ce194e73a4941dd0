/* All that snipctl prints passes through here, so that foreign text cannot drive a terminal. */
#pragma once

#include "base/json_read.h"

/* The exit status for a refusal, for output that was cut, and for a failure of snipctl's own. */
#define EXIT_TROUBLE 125

/* Writes a run's output: byte for byte, or to a terminal with no controls but colours. */
void screen_write(int fd, const char *data, size_t size);
void screen_print(const struct buffer *text);

/* Prints a JSON value to stdout, on a line of its own. */
void screen_print_json(struct json value);

/* Lets out what is held of an unfinished sequence, and undoes any colour. */
void screen_settle(void);

/* Appends text with every control and every invisible character spelled out. */
void screen_quote(struct buffer *out, const char *text);
void screen_quote_bytes(struct buffer *out, const char *data, size_t size);

/* The same for a person to approve: lines and tabs are kept, and what is spelled out is marked. */
void screen_review(struct buffer *out, const char *data, size_t size);

/* One quoted line on stderr. die() then exits with EXIT_TROUBLE. */
void note(const char *pattern, ...) printf_like(1);
void die(const char *pattern, ...) printf_like(1) __attribute__((noreturn));
