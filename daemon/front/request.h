/* Decodes one request line. Every byte of it is hostile. */
#pragma once

#include "base/json_read.h"
#include "front/frames.h"
#include "front/refusal.h"
#include "wire/ask.h"

/* Zeroed, it is empty. */
struct request {
	struct ask ask; /* first, so that a field's offset in it is its offset here */
	enum op op;
	char *id; /* as JSON text, or NULL */
	struct buffer code, input, stdin_data;
	struct buffer fields;          /* the arguments and variables, as a runner's job has them */
	struct buffer files, patterns; /* as frames for init */
	bool stream, stdin_open, eof, fetches, buffered, beside_files, stop_on_failure;
	bool list_files, is_checker;

	struct buffer expected; /* of a case */
	bool has_expected;

	/* These lie in the line, and last no longer. */
	struct {
		struct json buffered, cases, compare, tolerance, checker;
	} given;
};

/* On failure the id is still set, if the line had a valid one. */
int request_parse(const char *line, size_t size, struct request *request, struct refusal *why);

int request_parse_part(struct json object, enum part part, struct request *request,
		       struct refusal *why);

/* A copy of the text of a valid id, or NULL. */
char *request_id(struct json value);

/* The memory that it holds. */
size_t request_bytes(const struct request *request);
void request_free(struct request *request);

/* code.c: drops a byte-order mark and reads CRLF as LF; notes the size, hash and imports. */
void code_prepare(struct buffer *code, struct ask *ask);
