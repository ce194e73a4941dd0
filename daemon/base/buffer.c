#include "base/buffer.h"

#include <stdarg.h>

static _Atomic size_t total;

char *buffer_room(struct buffer *buffer, size_t size)
{
	size_t consumed = buffer->block ? (size_t)(buffer->data - buffer->block) : 0;
	size_t needed = buffer->size + size + 1;

	if (buffer->block && consumed + needed <= buffer->capacity)
		return buffer->data + buffer->size;
	if (consumed)
		memmove(buffer->block, buffer->data, buffer->size);
	/* The slack keeps both growing and sliding linear in the bytes that pass through. */
	size_t wanted = needed + buffer->size / 4 + 64;
	if (!buffer->block || wanted > buffer->capacity) {
		buffer->block = must(realloc(buffer->block, wanted));
		total += wanted - buffer->capacity;
		buffer->capacity = wanted;
	}
	buffer->data = buffer->block;
	buffer->data[buffer->size] = '\0';
	return buffer->data + buffer->size;
}

void buffer_commit(struct buffer *buffer, size_t size)
{
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *room = buffer_room(buffer, size);

	if (size)
		memcpy(room, data, size);
	buffer_commit(buffer, size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *pattern, ...)
{
	auto_free char *text = NULL;
	va_list args;

	va_start(args, pattern);
	int size = vasprintf(&text, pattern, args);
	va_end(args);
	buffer_add(buffer, must(size < 0 ? NULL : text), (size_t)size);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
	if (size >= buffer->size) {
		buffer_free(buffer);
		return;
	}
	buffer->data += size;
	buffer->size -= size;
}

int buffer_read(struct buffer *buffer, int fd, size_t most)
{
	char *room = buffer_room(buffer, most);
	int n = or_errno(TEMP_FAILURE_RETRY(read(fd, room, most)));

	buffer_commit(buffer, n > 0 ? (size_t)n : 0);
	if (buffer->size == 0)
		buffer_free(buffer);
	return n;
}

int buffer_write(struct buffer *buffer, int fd)
{
	int n = or_errno(TEMP_FAILURE_RETRY(write(fd, buffer->data, buffer->size)));

	if (n > 0)
		buffer_consume(buffer, (size_t)n);
	return n;
}

size_t buffer_total(void)
{
	return total;
}

void buffer_free(struct buffer *buffer)
{
	total -= buffer->capacity;
	free(buffer->block);
	*buffer = (struct buffer){ 0 };
}
