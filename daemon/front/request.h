/* Decodes one request line. Every byte of it is hostile. */
#pragma once

#include "base/json_read.h"
#include "wire/init.h"

enum op {
	OP_EXEC,
	OP_INFO,
	OP_POLICY,
	OP_STATUS,
	OP_SESSION_LIST,
	OP_SESSION_CLOSE,
	OP_CANCEL,
	OP_STDIN,
	OPS
};

/* Zeroed, it is empty. */
struct request {
	enum op op;
	char *id; /* as JSON text, or NULL */
	struct ask ask;
	struct buffer code, input, stdin_data;
	struct buffer fields; /* the arguments and variables, as a runner's job has them */
	struct buffer frames; /* the files and patterns, for init */
	bool stream, stdin_open, eof, fetches;
};

/* On failure the id is still set, if the line had a valid one. */
int request_parse(const char *line, size_t size, struct request *request, struct refusal *why);

/* A copy of the text of a valid id, or NULL. */
char *request_id(struct json value);

/* The memory that it holds. */
size_t request_bytes(const struct request *request);
void request_free(struct request *request);

void frame_add(struct buffer *out, enum frame_type type, const char *name, const void *data,
	       size_t size);

/* code.c: drops a byte-order mark and reads CRLF as LF; notes the size, hash and imports. */
void code_prepare(struct buffer *code, struct ask *ask);
