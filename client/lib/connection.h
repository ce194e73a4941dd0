/* A client's end of snipd's socket: lines of JSON each way, with or without blocking. */
#pragma once

#include "base/json_read.h"

/* The longest request line that the protocol allows. */
#define CONNECTION_MAX_LINE (64 * MIB)

struct connection {
	int fd; /* nonblocking; -1 while closed */
	bool ended;
	struct buffer in, out;
	size_t taken;   /* the bytes of `in` that the latest reply borrows */
	size_t scanned; /* the bytes of `in` that are known to hold no newline */
};

#define CONNECTION_CLOSED ((struct connection){ .fd = -1 })
#define auto_connection __attribute__((cleanup(connection_close)))

/* $SNIP_SOCKET, or the system's socket. */
const char *connection_path(void);

int connection_open(struct connection *connection);

/* Cancels the connection's runs. It may then be opened again. */
void connection_close(struct connection *connection);

/* Appends one sentence, with no newline, on what an error from here means and what to do. */
void connection_explain(struct buffer *out, int error);

/* Queues a request, given without its newline. Nothing is written yet. */
void connection_send(struct connection *connection, const char *request, size_t size);

/*
 * For a poll loop: wait for connection_events() on `fd`, call connection_pump(), and then
 * connection_next() until it gives 0. Neither blocks.
 */
short connection_events(const struct connection *connection);
int connection_pump(struct connection *connection);

/*
 * 1: `reply` is an object, borrowed until the next pump, next or receive. 0: none has arrived.
 * -ECONNRESET: the daemon has closed, and all its replies have been taken. -EBADMSG: not JSON.
 */
int connection_next(struct connection *connection, struct json *reply);

/* Writes what is queued and waits for one reply. */
int connection_receive(struct connection *connection, struct json *reply);

/* Sends one request and waits for one reply, which `store` then holds. */
int connection_ask(struct connection *connection, const char *request, struct buffer *store,
		   struct json *reply);
