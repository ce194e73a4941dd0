/* One HTTP request and its answer, as the server, the queue and the routes all see it. */
#pragma once

#include <sys/queue.h>

#include "base/json_read.h"

/* Before 0.9.74, as in RHEL 9, libmicrohttpd had other names for these. */
#define HTTP_TOO_LARGE 413
#define HTTP_UNPROCESSABLE 422

struct exchange;

/* What a route that needs snipd does. Without `translate`, it waits only until snipd answers. */
struct api {
	/*
	 * Appends the members of snipd's request, or answers and returns false. It is tried with no
	 * `info` as the request arrives, so that a bad one need not queue to be refused.
	 */
	bool (*translate)(struct exchange *exchange, struct json info, struct buffer *request);
	/* Answers, given a result or a refusal; or without `translate`, snipd's status. */
	void (*finish)(struct exchange *exchange, struct json reply);
	unsigned bad_body; /* the status for a body that is no JSON object */
	unsigned retry;    /* the status that tells this API's clients to try again */
	bool always;       /* `finish` is called, with nothing, even if snipd does not answer */
	bool fits_limits;  /* `translate` uses `info` */
};

struct exchange {
	const struct api *api;
	struct buffer body;
	struct json fields; /* the body, parsed */
	struct json id;     /* to echo, if the caller sent one */

	/* From `translate` to `finish`, in SandboxFusion's API. */
	struct buffer notes; /* the answer's `message` */
	const char *mode;    /* the name that was asked for, if another language serves it; or "" */
	bool driver;         /* the snippet is our own, and starts a driver */

	unsigned status; /* 0 until it is answered */
	const char *content_type;
	struct buffer answer;

	/* The queue's. */
	TAILQ_ENTRY(exchange) link;
	uint64_t number;
	bool running, overdue, abandoned, retried;
	void (*answered)(struct exchange *exchange);
};

/* The status that logs and metrics give a request whose client has left. */
#define STATUS_CLIENT_LEFT 499

/* Sets the status, and starts the answer as a JSON object with the caller's `id`. */
struct buffer *exchange_begin(struct exchange *exchange, unsigned status);

/* Answers with an error in the form of snipd's own. It returns false, for `translate`. */
bool exchange_refuse(struct exchange *exchange, unsigned status, const char *code,
		     const char *pattern, ...) printf_like(4);

/* Adds a sentence to `notes`. */
void exchange_note(struct exchange *exchange, const char *pattern, ...) printf_like(2);

/* Appends a member whose value is checked JSON, keeping it to one line. */
void add_member(struct buffer *out, const char *key, struct json value);
