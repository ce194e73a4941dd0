/* How git names a file's content and mode, for both ends of a draft's patch. Needs libmd. */
#pragma once

#include "base/buffer.h"

#include <sys/stat.h>

#define BLOB_ID_LENGTH 40
#define BLOB_NONE "0000000000000000000000000000000000000000"

enum {
	BLOB_FILE = 0100644,
	BLOB_PROGRAM = 0100755,
	BLOB_LINK = 0120000
};

struct blob_id {
	char hex[BLOB_ID_LENGTH + 1];
};

/* Zero for what git has no mode for. */
unsigned blob_mode(const struct stat *st);

struct blob_id blob_id_of(const struct buffer *content);

/*
 * Names the file or link that `st` describes, and appends it to `content` unless that is NULL.
 * -ESTALE if it has changed since `st`; `id` is then of whatever could be read.
 */
int blob_read(int dir_fd, const char *name, const struct stat *st, struct blob_id *id,
	      struct buffer *content);
