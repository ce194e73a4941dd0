/* Callers: for each uid, its front and its connections. Rights belong to a connection. */
#pragma once

#include "base/outbox.h"
#include "monitor/monitor.h"
#include "monitor/peer.h"

TAILQ_HEAD(run_list, run);

struct connection {
	TAILQ_ENTRY(connection) link;
	struct caller *caller;
	uint64_t number, accepted_us;
	struct peer peer;
	bool held;   /* its replies are not being read */
	bool closed; /* it is kept only for a session's call, which is being interrupted */
	unsigned holders;
	bool used; /* it has asked for something */
};

struct caller {
	TAILQ_ENTRY(caller) link;
	uid_t uid;
	id_t front_id;
	int socket, pidfd;
	sd_event_source *asks, *idle;
	struct outbox outbox;
	TAILQ_HEAD(, connection) connections;
	size_t connection_count;

	/* Kept by queue.c. */
	struct run_list queued, admitted;
	size_t queued_count, admitted_count;
	uint64_t admitted_bytes, turn;
};

TAILQ_HEAD(caller_list, caller);
extern struct caller_list callers;

/* Hands a new connection to its caller's front. On success, takes over the socket and the peer. */
int caller_connect(int *socket, struct peer *peer, struct refusal *why);

/* Takes over `fds`, which may be NULL. */
void caller_tell(const struct connection *connection, uint64_t ticket, struct tell *tell,
		 struct fds *fds);

/* Audits a refusal and sends it. Takes over `errors_fd`, which may be -1. */
void caller_refuse(const struct connection *connection, const struct ask *ask,
		   const struct refusal *why, int errors_fd);

/* Each run holds its connection, as the front does. */
void connection_release(struct connection *connection);

size_t connections_count(void);

/* Lets the front write what it still has, for a short while. */
void caller_free(struct caller *caller);
