/*
 * Reads one HTTP message, and rewrites its head for the next hop. The bytes are anyone's, and
 * may come in pieces of any size. Nothing here makes a system call.
 */
#pragma once

#include "base/buffer.h"
#include "policy/hosts.h"
#include "proxy/parser.h"
#include "proxy/tidy.h"

#define MAX_HEAD_BYTES (64 * KIB)

enum hop_kind {
	HOP_REQUEST,
	HOP_RESPONSE
};

struct hop {
	struct tidy tidy;
	struct parser parser;
	const char *fault; /* set whenever a function gives -EBADMSG */
	bool head_ended, ended;
	size_t head_bytes;
	struct buffer subject; /* a request's URL, or a response's reason phrase */
	struct buffer fields;  /* the header lines to pass on */
	struct buffer options; /* what its Connection fields say */
	struct buffer name, value;
	bool in_value;
};

/* `hop` starts out zeroed or freed, and must then stay where it is. */
void hop_start(struct hop *hop, enum hop_kind kind);
void hop_free(struct hop *hop);

/* Each returns how many of the bytes belong to the head, or to the body. */
int hop_read_head(struct hop *hop, const char *data, size_t size);
int hop_read_body(struct hop *hop, const char *data, size_t size);

bool hop_is_head(const struct hop *request);

/* These need a head that has ended. */
bool hop_is_connect(const struct hop *request);
bool hop_is_interim(const struct hop *response);

/* Once only: finds the host asked for and, unless it is a CONNECT, appends the head to send it. */
int hop_pass_request(struct hop *request, struct host *target, struct buffer *out);
void hop_pass_response(const struct hop *response, struct buffer *out);
