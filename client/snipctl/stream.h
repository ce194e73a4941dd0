/* Follows one run: forwards stdin, prints output as it comes, and cancels on Ctrl-C. */
#pragma once

#include "lib/connection.h"

struct stream {
	struct connection connection;
	const char *id;
	int input_fd;         /* what is still to be forwarded, or -1 */
	struct buffer errors; /* the end of the run's stderr */
	struct buffer held;   /* its last line, while that may be snipd's verdict */
	bool interrupted;     /* by Ctrl-C, even if too late to cancel the run */
	void (*on_event)(void *context, struct json event); /* for those that are not output */
	void *context;
};

/* Adds what streaming needs to an open request, and closes it. */
void stream_end_request(const struct stream *stream, struct buffer *request);

/* Sends a request and waits for its result or error, which the connection holds. May die. */
struct json stream_run(struct stream *stream, const struct buffer *request);

/* Prints the member `name` of an event or a result, or its exact twin in base64, to `fd`. */
void stream_print(struct stream *stream, int fd, struct json reply, const char *name);

/* True if what is held is the verdict of `result`, which advice then tells. Else prints it. */
bool stream_settle(struct stream *stream, struct json result);

void stream_free(struct stream *stream);
