/*
 * Reads one HTTP message with libhttp-parser, and rewrites its head for the next hop. The bytes
 * are anyone's, and may come in pieces of any size. Nothing here makes a system call.
 */
#pragma once

#include <http_parser.h>

#include "base/buffer.h"
#include "policy/hosts.h"

#define MAX_HEAD_BYTES (64 * KIB)

struct hop {
	http_parser parser;
	const char *fault; /* set whenever a function gives -EBADMSG */
	bool head_ended, ended;
	size_t head_bytes;
	struct buffer subject; /* a request's URL, or a response's reason phrase */
	struct buffer fields;  /* the header lines to pass on */
	struct buffer name, value;
	bool in_value;
};

/* `hop` starts out zeroed or freed, and must then stay where it is. */
void hop_start(struct hop *hop, enum http_parser_type type);
void hop_free(struct hop *hop);

/* Each returns how many of the bytes belong to the head, or to the body. */
int hop_read_head(struct hop *hop, const char *data, size_t size);
int hop_read_body(struct hop *hop, const char *data, size_t size);

/* These need a head that has ended. */
bool hop_is_connect(const struct hop *request);
bool hop_is_interim(const struct hop *response);

/* Once only: finds the host asked for and, unless it is a CONNECT, appends the head to send it. */
int hop_pass_request(struct hop *request, struct host *target, struct buffer *out);
void hop_pass_response(const struct hop *response, struct buffer *out);
