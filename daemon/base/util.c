#include "base/util.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <time.h>

void *must(void *allocated)
{
	if (!allocated) {
		(void)fputs("out of memory\n", stderr);
		abort();
	}
	return allocated;
}

char *format(const char *pattern, ...)
{
	char *text;
	va_list args;

	va_start(args, pattern);
	int size = vasprintf(&text, pattern, args);
	va_end(args);
	return must(size < 0 ? NULL : text);
}

char *format_into(char *into, size_t size, const char *pattern, ...)
{
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(into, size, pattern, args);
	va_end(args);
	return into;
}

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

int write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		TRY_SYS(n);
		done += (size_t)n;
	}
	return 0;
}

int read_all(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));

		TRY_SYS(n);
		if (n == 0)
			return -EPIPE;
		done += (size_t)n;
	}
	return 0;
}

int write_text_at(int dir_fd, const char *name, const char *text)
{
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CLOEXEC);

	TRY_SYS(fd);
	return write_all(fd, text, strlen(text));
}

int read_text_at(int dir_fd, const char *name, char *text, size_t size)
{
	auto_close int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);

	text[0] = '\0';
	TRY_SYS(fd);
	int n = or_errno(read(fd, text, size - 1));
	TRY(n);
	text[n] = '\0';
	return n;
}

bool path_within(const char *path, const char *dir)
{
	size_t length = same(dir, "/") ? 0 : strlen(dir);

	return strncmp(path, dir, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

bool path_is_plain(const char *name)
{
	for (;;) {
		size_t length = strcspn(name, "/");

		if (length <= 2 && strspn(name, ".") >= length)
			return false;
		if (name[length] == '\0')
			return true;
		name += length + 1;
	}
}

bool has_name_characters(const char *text)
{
	for (; *text; text++)
		if (!isalnum((unsigned char)*text) && !strchr("_-.+@", *text))
			return false;
	return true;
}

char *printable(char *text)
{
	for (unsigned char *at = (unsigned char *)text; *at; at++) {
		bool c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;

		if (c1)
			at[1] = '?';
		if (c1 || *at < 0x20 || *at == 0x7f)
			*at = '?';
	}
	return text;
}
