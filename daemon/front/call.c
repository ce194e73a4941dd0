#include "front/call.h"

#include <fcntl.h>

#include "base/tree.h"
#include "front/answer.h"
#include "front/wording.h"

static void *by_ticket;

void call_refuse(struct connection *connection, const char *id, const struct ask *ask,
		 const struct refusal *why)
{
	struct ask record = ask ? *ask : (struct ask){ 0 };

	record.type = ASK_REFUSED;
	record.detail = why->code;
	front_ask(connection, &record);
	reply_error(connection, id, why);
}

struct call *call_find(const struct connection *connection, uint64_t ticket)
{
	struct call *call = tree_find(&ticket, &by_ticket, compare_numbers);

	return call && call->connection == connection ? call : NULL;
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct request *)a)->id, ((const struct request *)b)->id);
}

static bool is_named_run(const struct request *request)
{
	return request->op == OP_EXEC && request->id;
}

static struct call *find_run(const struct connection *connection, const struct request *request)
{
	char *found = request->id ? tree_find(request, &connection->runs, compare_ids) : NULL;

	return found ? (struct call *)(found - offsetof(struct call, request)) : NULL;
}

void call_free(struct call *call)
{
	pipes_close(call);
	tdelete(call, &by_ticket, compare_numbers);
	if (is_named_run(&call->request))
		tdelete(&call->request, &call->connection->runs, compare_ids);
	request_free(&call->request);
	output_free(&call->outputs[0]);
	output_free(&call->outputs[1]);
	buffer_free(&call->returned);
	TAILQ_REMOVE(&call->connection->calls, call, link);
	free(call);
}

/* Takes over the request. */
static void submit(struct connection *connection, struct request *request)
{
	static uint64_t last_ticket;
	struct call *call = must(malloc(sizeof(*call)));

	*call = (struct call){ .connection = connection,
			       .request = *request,
			       .fds = { -1, -1, -1, -1 } };
	*request = (struct request){ 0 };
	call->request.ask.type = call->request.op;
	call->request.ask.ticket = call->ticket = ++last_ticket;
	TAILQ_INSERT_TAIL(&connection->calls, call, link);
	must(tsearch(call, &by_ticket, compare_numbers));
	if (is_named_run(&call->request))
		must(tsearch(&call->request, &connection->runs, compare_ids));
	pipes_settle(call);
	front_ask(connection, &call->request.ask);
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
	struct call *run = find_run(connection, request);

	if (request->op == OP_STDIN)
		return run ? add_stdin(run, request, why) : 0;
	if (request->op == OP_CANCEL) {
		if (run)
			front_ask(connection,
				  &(struct ask){ .type = ASK_CANCEL, .ticket = run->ticket });
		return 0;
	}
	if (run)
		return refuse(why, BAD_REQUEST, "a run with the id %s is still in flight",
			      request->id);
	submit(connection, request);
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
		call_refuse(connection, request.id, &request.ask, &why);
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
static void pass_on_refusal(struct call *call, const struct cause *cause, int errors_fd)
{
	auto_buffer struct buffer said = { 0 };
	struct refusal why;

	wording_of_refusal(cause, &why);
	size_t used = strlen(why.message), room = sizeof(why.message) - used;

	if (errors_fd >= 0 && fcntl(errors_fd, F_SETFL, O_NONBLOCK) == 0 &&
	    buffer_read(&said, errors_fd, 64 * KIB) > 0) {
		for (char *end; (end = strchr(said.data, '\n'));)
			*end = end[1] ? ' ' : '\0';
		format_into(why.message + used, room, ": %s",
			    printable(said.data) + said.size - MIN(said.size, room - MIN(room, 3)));
	}
	reply_error(call->connection, call->request.id, &why);
}

void call_hear(struct call *call, const struct tell *tell, struct fds *fds)
{
	if (!call)
		return;
	if (tell->type == TELL_START) {
		pipes_start(call, &tell->terms, fds);
		pipes_settle(call);
		return;
	}
	if (tell->type == TELL_VERDICT) {
		pipes_drain(call);
		result_send(call, &tell->verdict);
	} else if (tell->type == TELL_REFUSAL) {
		pass_on_refusal(call, &tell->cause, fds->count ? fds->fd[0] : -1);
	} else if (fds->count) {
		pass_on_facts(call, fds->fd[0]);
	} else {
		reply_error(call->connection, call->request.id,
			    &(struct refusal){ BUSY, "too many open files; try again" });
	}
	call_free(call);
}
