/* One request in flight, from its line to its reply. */
#pragma once

#include "front/front.h"
#include "front/output.h"
#include "front/request.h"

struct call {
	TAILQ_ENTRY(call) link;
	struct connection *connection;
	struct request request;
	size_t bytes; /* counted against the connection */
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

bool call_has_stdin_to_spare(const struct call *call);

/* Chooses what to wait for. With `no_more_requests`, an open stdin has ended. */
void call_settle(struct call *call, bool no_more_requests);
void call_free(struct call *call);

/* pipes.c: the traffic with a sandbox. */
void pipes_start(struct call *call, const struct terms *terms, struct fds *fds);
void pipes_watch(struct call *call);
/* False while its files must wait in the sandbox, for want of room here. */
bool pipes_may_return_more(const struct call *call);
void pipes_drain(struct call *call);
void pipes_close(struct call *call);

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
