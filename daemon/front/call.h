/*
 * One request in flight, from its line to its reply. A request that is compiled, or that has cases,
 * takes several runs: its steps. A step is a call too, but it has a listener in place of a reply.
 */
#pragma once

#include <sys/uio.h>

#include "front/front.h"
#include "front/output.h"
#include "front/request.h"

/* Hears what ends a step, and frees it. `why` is NULL unless that is a refusal. */
typedef void step_listener(struct call *step, const struct tell *tell, const struct refusal *why);

/* What is sent to init, in order. */
enum parcel {
	PARCEL_BESIDE,
	PARCEL_SOURCE_FILES,
	PARCEL_OWN_FILES,
	PARCEL_PROGRAM,
	PARCEL_JOB,
	PARCELS
};

struct call {
	uint64_t ticket; /* first, as the key of a tree */
	TAILQ_ENTRY(call) link, paused_link, room_link;
	struct connection *connection;
	struct request request;
	struct burden burden; /* as last counted against the connection */
	bool more_stdin_came, cancelled;
	struct course *course; /* NULL unless it has steps */
	size_t course_bytes;

	/* Of a step. Its own request adds stdin, arguments and files to its source's. */
	const struct request *source;
	step_listener *listener;
	void (*on_start)(struct call *step);
	void (*on_stdout)(struct call *step, const char *data, size_t size);
	void *context;
	size_t most_kept; /* of each stream, if that is less than policy's cap */

	bool started, finished;
	struct terms terms;
	struct iovec parcels[PARCELS]; /* what is left of each */
	struct buffer job;
	int fds[START_FDS];
	sd_event_source *sources[START_FDS];
	struct output outputs[2];
	struct buffer returned; /* init's frames */
	size_t checked;         /* of those, the bytes known to be whole frames */
	size_t earlier_count;   /* once both have come, a session's pipes hold only this call's */
	bool whole;             /* they ended with FRAME_END */
	struct left_out left_out;
	struct buffer message; /* of its result; one that is there beforehand wins */
};

/* call.c: a caller's lines, and what the monitor says of them. */
void call_begin(struct connection *connection, const char *line, size_t size);

/* `call` may be NULL: the monitor may speak of one that has just been given up. */
void call_hear(struct call *call, const struct tell *tell, struct fds *fds);
void call_free(struct call *call);

/* calls.c: the calls that there are. A new one takes over the request. */
struct call *calls_add(struct connection *connection, struct request *request);
struct call *calls_add_step(struct connection *connection, const struct request *source,
			    enum ask_step step, step_listener *listener, void *context);
void calls_ask(struct call *call);
void calls_remove(struct call *call);

/* What they take, apart from their buffers. */
size_t calls_bytes(void);

/* Removes a step, which may be NULL, without waiting for its end. */
void calls_abandon(struct call *step);

/* `connection` may be NULL. */
struct call *calls_find(const struct connection *connection, uint64_t ticket);
struct call *calls_find_run(const struct connection *connection, const struct request *request);

/* Answers a request that the monitor has not refused, and has that audited. `ask` may be NULL. */
void calls_refuse(struct connection *connection, const char *id, const struct ask *ask,
		  const struct refusal *why);

/* pipes.c: the traffic with a sandbox. */
void pipes_start(struct call *call, const struct terms *terms, struct fds *fds);
void pipes_drain(struct call *call);
void pipes_close(struct call *call);

/* After any change to a call, started or not: counts its burden, and chooses what to wait for. */
void pipes_settle(struct call *call);

/* If there is room again, these go on with a connection's output, and with some run's files. */
void pipes_resume_output(struct connection *connection);
void pipes_resume_files(void);

/* job.c: fills in the parcels, but for a compiled program's. */
void job_compose(struct call *call);

/* result.c */
void result_stream(struct call *call, size_t stream, size_t size);

/* Appends a step's result as members of an object. It may correct the verdict. */
void result_write(struct buffer *out, struct call *step, struct verdict *verdict);

/* `status` may be NULL, or take the place of the verdict's. `more` are further members. */
void result_send(struct call *call, const struct verdict *verdict, const char *status,
		 const struct buffer *more);

/* patch.c: what snip-draft printed, among init's frames. It adds `changes`, and `patch` or why not.
 */
void patch_add(struct buffer *out, const struct buffer *returned);
bool patch_is_too_large(const struct buffer *returned);

/* report.c: a runner's report. */
struct report {
	struct json value, message;
	struct buffer tables; /* the elements, as JSON */
	uint64_t tables_cut_at;
	bool damaged;
};

/* True if the line is `word` and then one JSON value. */
bool report_take_line(const char *line, const char *end, const char *word, struct json *value);
void report_parse(const char *data, size_t size, const struct terms *terms, struct report *report);
