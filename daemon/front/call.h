/* One request in flight, from its line to its reply. */
#pragma once

#include "front/front.h"
#include "front/output.h"
#include "front/request.h"

struct call {
	uint64_t ticket; /* first, as the key of a tree */
	TAILQ_ENTRY(call) link, paused_link, room_link;
	struct connection *connection;
	struct request request;
	struct burden burden; /* as last counted against the connection */
	bool more_stdin_came;

	bool started, finished;
	struct terms terms;
	int fds[START_FDS];
	sd_event_source *sources[START_FDS];
	struct output outputs[2];
	struct buffer returned; /* init's frames */
	size_t checked;         /* of those, the bytes known to be whole frames */
	bool whole;             /* they ended with FRAME_END */
	struct left_out left_out;
};

void call_begin(struct connection *connection, const char *line, size_t size);

/* Answers a request that the monitor never saw, and has that audited. `ask` may be NULL. */
void call_refuse(struct connection *connection, const char *id, const struct ask *ask,
		 const struct refusal *why);

/* Either may be NULL: the monitor may speak of a connection that has just closed. */
struct call *call_find(const struct connection *connection, uint64_t ticket);
void call_hear(struct call *call, const struct tell *tell, struct fds *fds);

void call_free(struct call *call);

/* pipes.c: the traffic with a sandbox. */
void pipes_start(struct call *call, const struct terms *terms, struct fds *fds);
void pipes_drain(struct call *call);
void pipes_close(struct call *call);

/* After any change to a call, started or not: counts its burden, and chooses what to wait for. */
void pipes_settle(struct call *call);

/* If there is room again, these go on with a connection's output, and with some run's files. */
void pipes_resume_output(struct connection *connection);
void pipes_resume_files(void);

/* job.c: appends the code, and the runner's job, to the request's frames. */
void job_compose(struct request *request, const struct terms *terms);

/* result.c */
void result_stream(struct call *call, size_t stream, size_t size);
void result_send(struct call *call, const struct verdict *verdict);

/* report.c: a runner's report. */
struct report {
	struct json value, message;
	struct buffer tables; /* the elements, as JSON */
	uint64_t tables_cut_at;
	bool damaged;
};
void report_parse(const char *data, size_t size, const struct terms *terms, struct report *report);
