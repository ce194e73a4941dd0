/* Makes, finds and frees calls. */
#include "front/call.h"

#include "base/tree.h"

static void *by_ticket;
static size_t count;

size_t calls_bytes(void)
{
	return count * sizeof(struct call);
}

static int compare_ids(const void *a, const void *b)
{
	return strcmp(((const struct request *)a)->id, ((const struct request *)b)->id);
}

static bool is_named_run(const struct request *request)
{
	return request->op == OP_EXEC && request->id;
}

struct call *calls_find(const struct connection *connection, uint64_t ticket)
{
	struct call *call = tree_find(&ticket, &by_ticket, compare_numbers);

	return call && call->connection == connection ? call : NULL;
}

struct call *calls_find_run(const struct connection *connection, const struct request *request)
{
	char *found = request->id ? tree_find(request, &connection->runs, compare_ids) : NULL;

	return found ? (struct call *)(found - offsetof(struct call, request)) : NULL;
}

static struct call *make(struct connection *connection)
{
	static uint64_t last_ticket;
	struct call *call = must(malloc(sizeof(*call)));

	*call = (struct call){ .ticket = ++last_ticket,
			       .connection = connection,
			       .fds = { -1, -1, -1, -1 } };
	must(tsearch(call, &by_ticket, compare_numbers));
	count++;
	return call;
}

struct call *calls_add(struct connection *connection, struct request *request)
{
	struct call *call = make(connection);

	call->request = *request;
	*request = (struct request){ 0 };
	TAILQ_INSERT_TAIL(&connection->calls, call, link);
	if (is_named_run(&call->request))
		must(tsearch(&call->request, &connection->runs, compare_ids));
	return call;
}

struct call *calls_add_step(struct connection *connection, const struct request *source,
			    enum ask_step step, step_listener *listener, void *context)
{
	struct call *call = make(connection);

	call->source = source;
	call->listener = listener;
	call->context = context;
	call->request.ask = source->ask;
	call->request.ask.step = step;
	call->request.ask.follows = true;
	return call;
}

void calls_ask(struct call *call)
{
	call->request.ask.type = call->request.op;
	call->request.ask.ticket = call->ticket;
	pipes_settle(call);
	front_ask(call->connection, &call->request.ask);
}

void calls_remove(struct call *call)
{
	pipes_close(call);
	tdelete(call, &by_ticket, compare_numbers);
	if (is_named_run(&call->request))
		tdelete(&call->request, &call->connection->runs, compare_ids);
	if (!call->listener)
		TAILQ_REMOVE(&call->connection->calls, call, link);
	request_free(&call->request);
	output_free(&call->outputs[0]);
	output_free(&call->outputs[1]);
	buffer_free(&call->job);
	buffer_free(&call->returned);
	buffer_free(&call->message);
	free(call);
	count--;
}

void calls_abandon(struct call *step)
{
	if (!step)
		return;
	front_ask(step->connection,
		  &(struct ask){ .type = ASK_CANCEL, .detail = 1, .ticket = step->ticket });
	calls_remove(step);
}

void calls_refuse(struct connection *connection, const char *id, const struct ask *ask,
		  const struct refusal *why)
{
	struct ask record = ask ? *ask : (struct ask){ 0 };

	record.type = ASK_REFUSED;
	record.detail = why->code;
	/* What a compiler said would quote the code. */
	FORMAT(record.reason, "%s",
	       starts_with(why->message, UNCOMPILED_CHECKER) ? UNCOMPILED_CHECKER : why->message);
	front_ask(connection, &record);
	reply_error(connection, id, why);
}
