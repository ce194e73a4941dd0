/* Writes JSON onto the end of a buffer. There is no parser here, so root may use it. */
#pragma once

#include "base/buffer.h"

/* A quoted string. NUL is escaped; bytes that are not UTF-8 become U+FFFD. */
void json_put_string(struct buffer *out, const char *data, size_t size);

/* The bytes in base64, quoted. */
void json_put_base64(struct buffer *out, const void *data, size_t size);

/* Starts a member, or with a NULL key an element: a comma where one is due, then `"key":`. */
void json_key(struct buffer *out, const char *key);

/* Each of these calls json_key() and then writes the value. Raw text may be "{" or "[". */
void json_add_raw(struct buffer *out, const char *key, const char *raw);
void json_add_text(struct buffer *out, const char *key, const char *text);
void json_add_number(struct buffer *out, const char *key, uint64_t number);
void json_add_bool(struct buffer *out, const char *key, bool value);

/* Microseconds, written as milliseconds. */
void json_add_ms(struct buffer *out, const char *key, uint64_t us);
