/* Ownership helpers and small conveniences that every program here shares. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

#define auto_close __attribute__((cleanup(close_fd)))
#define auto_free __attribute__((cleanup(free_pointer)))
#define printf_like(n) __attribute__((format(printf, n, (n) + 1)))
#define UNUSED __attribute__((unused))

/* Returns from the calling function if `call` gives -errno. */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		long result_ = (call);                                                             \
		if (result_ < 0)                                                                   \
			return (int)result_;                                                       \
	} while (0)

/* The same for a libc call, which gives -1 and sets errno. */
#define TRY_SYS(call) TRY(or_errno(call))

/* Walks a TAILQ whose current element may be removed. */
#define FOR_EACH_SAFE(item, head, link)                                                            \
	for (__typeof__(&*TAILQ_FIRST(head)) item = TAILQ_FIRST(head), item##_next;                \
	     (item) && (item##_next = TAILQ_NEXT(item, link), true); (item) = item##_next)

/* Formats into an array, cutting what does not fit. */
#define FORMAT(array, ...) format_into(array, sizeof(array), __VA_ARGS__)

static inline int or_errno(long result)
{
	if (result >= 0)
		return (int)result;
	return errno > 0 ? -errno : -EIO;
}

static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

/* For tdestroy, on a tree that does not own its keys. */
static inline void free_nothing(void *key UNUSED)
{
}

static inline bool same(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Passes on the result of an allocation, and ends the process if there is none. */
void *must(void *allocated) __attribute__((returns_nonnull));

/* A new string, which the caller frees. */
char *format(const char *pattern, ...) printf_like(1) __attribute__((returns_nonnull));

/* Returns `into`. */
char *format_into(char *into, size_t size, const char *pattern, ...) printf_like(3);

/* Microseconds on the monotonic clock. */
uint64_t now_us(void);

/* Writes all of `data` to a blocking descriptor. */
int write_all(int fd, const void *data, size_t size);

/* Reads exactly `size` bytes from a blocking descriptor; -EPIPE if it ends first. */
int read_all(int fd, void *data, size_t size);

/* One write to, or one read from, a small kernel file. What is read is NUL-terminated. */
int write_text_at(int dir_fd, const char *name, const char *text);
int read_text_at(int dir_fd, const char *name, char *text, size_t size);

/* True if `path` is `dir` or lies beneath it. Both are absolute and normalised. */
bool path_within(const char *path, const char *dir);

/* True if `name` is relative and has no empty, "." or ".." part. */
bool path_is_plain(const char *name);

/* True if `text` holds only what the name of a language, a tier or a session may. */
bool has_name_characters(const char *text);
#define NAME_CHARACTERS "letters, digits and _ - . + @"

/* Replaces each control character with '?', in place, so that foreign text can be logged. */
char *printable(char *text);
