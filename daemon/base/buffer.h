/* A growing run of bytes, added at the end and consumed from the start. Zeroed, it is empty. */
#pragma once

#include "base/util.h"

struct buffer {
	char *data; /* followed by a NUL that `size` does not count; NULL while nothing is held */
	size_t size;
	char *block;
	size_t capacity;
};

#define auto_buffer __attribute__((cleanup(buffer_free)))

/* Makes room for `size` more bytes and returns it. buffer_commit() says how many were used. */
char *buffer_room(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *pattern, ...) printf_like(2);

/* Drops `size` bytes from the start. A buffer that becomes empty gives its memory back. */
void buffer_consume(struct buffer *buffer, size_t size);

/* One read() of at most `most` bytes onto the end, or one write() from the start. */
int buffer_read(struct buffer *buffer, int fd, size_t most);
int buffer_write(struct buffer *buffer, int fd);

/* The bytes that all of this process's buffers have allocated. */
size_t buffer_total(void);

void buffer_free(struct buffer *buffer);
