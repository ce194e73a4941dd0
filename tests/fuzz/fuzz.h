/* What the fuzz targets share. Beyond the sanitizers, each asserts what its parser promises. */
#pragma once

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/json_read.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static inline struct json assert_object(const char *text, size_t size)
{
	struct json value;
	int r = json_parse(text, size, &value, NULL);

	assert(r == 0 && json_type(value) == JSON_OBJECT && !memchr(text, '\n', size));
	return value;
}

/* A file in memory that holds `data`, to be read from its start. */
static inline int file_of(const char *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	ssize_t written = pwrite(fd, data, size, 0);

	assert(written == (ssize_t)size);
	return fd;
}

static inline struct buffer text_of(int fd)
{
	struct buffer text = { 0 };

	lseek(fd, 0, SEEK_SET);
	while (buffer_read(&text, fd, 64 * KIB) > 0)
		;
	return text;
}

/* Asserts that the file holds whole lines, each a JSON object, and counts them. */
static inline size_t count_replies(int fd)
{
	auto_buffer struct buffer text = text_of(fd);
	size_t count = 0;

	for (; text.size; count++) {
		const char *end = memchr(text.data, '\n', text.size);

		assert(end);
		assert_object(text.data, (size_t)(end - text.data));
		buffer_consume(&text, (size_t)(end - text.data) + 1);
	}
	return count;
}

/* Takes a line off `input`, as a new string. */
static inline char *take_first_line(struct buffer *input)
{
	char *line = must(strndup(input->data ?: "", strcspn(input->data ?: "", "\n")));

	buffer_consume(input, MIN(strlen(line) + 1, input->size));
	return line;
}
