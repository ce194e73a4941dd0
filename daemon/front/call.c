#include "front/call.h"

#include <fcntl.h>

#include "front/answer.h"
#include "front/course.h"
#include "front/wording.h"

void call_free(struct call *call)
{
	course_free(call);
}

static int add_stdin(struct call *run, const struct request *request, struct refusal *why)
{
	struct request *open = &run->request;

	if (!open->stdin_open)
		return refuse(
			why, BAD_REQUEST,
			"the stdin of run %s is closed: it needs stdin_open, and no eof before",
			open->id);
	/* Unless the program has closed it. */
	if (!run->started || run->fds[START_STDIN] >= 0)
		buffer_add(&open->stdin_data, request->stdin_data.data, request->stdin_data.size);
	open->stdin_open = !request->eof;
	run->more_stdin_came = true;
	pipes_settle(run);
	return 0;
}

static int take(struct connection *connection, struct request *request, struct refusal *why)
{
	struct call *run = calls_find_run(connection, request);

	if (request->op == OP_STDIN)
		return run ? add_stdin(run, request, why) : 0;
	if (request->op == OP_CANCEL) {
		if (run)
			course_cancel(run);
		return 0;
	}
	if (run)
		return refuse(why, BAD_REQUEST, "a run with the id %s is still in flight",
			      request->id);
	struct suite *suite = NULL;
	TRY(suite_parse(request, &suite, why));
	course_submit(calls_add(connection, request), suite);
	return 0;
}

void call_begin(struct connection *connection, const char *line, size_t size)
{
	struct request request = { 0 };
	struct refusal why;

	/* A file of requests may start with a byte-order mark and have empty lines. */
	size_t mark = size >= 3 && starts_with(line, "\uFEFF") ? 3 : 0;
	if (mark + strspn(line + mark, " \t\r") >= size)
		return;
	if (request_parse(line + mark, size - mark, &request, &why) < 0 ||
	    take(connection, &request, &why) < 0)
		calls_refuse(connection, request.id, &request.ask, &why);
	request_free(&request);
}

static void pass_on_facts(struct call *call, int file)
{
	static void (*const answers[OPS])(struct buffer * out, struct rows facts) = {
		[OP_INFO] = answer_info,
		[OP_POLICY] = answer_policy,
		[OP_STATUS] = answer_status,
		[OP_SESSION_LIST] = answer_session_list,
		[OP_SESSION_CLOSE] = answer_session_close,
		[OP_RUN_CANCEL] = answer_run_cancel,
	};
	auto_buffer struct buffer facts = { 0 };

	lseek(file, 0, SEEK_SET);
	while (buffer_read(&facts, file, 64 * KIB) > 0)
		;
	answers[call->request.op](reply_begin(call->connection, call->request.id),
				  (struct rows){ facts.data, facts.size });
	reply_end(call->connection);
}

/* A runtime that did not start has usually said why. */
static void word_refusal(const struct cause *cause, int errors_fd, struct refusal *why)
{
	auto_buffer struct buffer said = { 0 };

	wording_of_refusal(cause, why);
	size_t used = strlen(why->message), room = sizeof(why->message) - used;

	if (errors_fd >= 0 && fcntl(errors_fd, F_SETFL, O_NONBLOCK) == 0 &&
	    buffer_read(&said, errors_fd, 64 * KIB) > 0) {
		for (char *end; (end = strchr(said.data, '\n'));)
			*end = end[1] ? ' ' : '\0';
		format_into(why->message + used, room, ": %s",
			    printable(said.data) + said.size - MIN(said.size, room - MIN(room, 3)));
	}
}

void call_hear(struct call *call, const struct tell *tell, struct fds *fds)
{
	struct refusal why;

	if (!call)
		return;
	if (tell->type == TELL_START) {
		pipes_start(call, &tell->terms, fds);
		pipes_settle(call);
		if (call->on_start)
			call->on_start(call);
		return;
	}
	if (tell->type == TELL_VERDICT)
		pipes_drain(call);
	if (tell->type == TELL_REFUSAL)
		word_refusal(&tell->cause, fds->count ? fds->fd[0] : -1, &why);
	if (call->listener) {
		call->listener(call, tell, tell->type == TELL_REFUSAL ? &why : NULL);
		return;
	}
	if (tell->type == TELL_OUTLINE) {
		course_begin(call, &tell->outline);
		return;
	}
	if (tell->type == TELL_VERDICT)
		course_send_result(call, &tell->verdict);
	else if (tell->type == TELL_REFUSAL)
		reply_error(call->connection, call->request.id, &why);
	else if (fds->count)
		pass_on_facts(call, fds->fd[0]);
	else
		reply_error(call->connection, call->request.id,
			    &(struct refusal){ BUSY, "too many open files; try again" });
	call_free(call);
}
