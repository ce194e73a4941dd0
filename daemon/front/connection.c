/* A caller's connection: lines in, lines out, and back-pressure both ways. */
#include "front/front.h"

#include "base/tree.h"
#include "front/call.h"

#define READ_SIZE (256 * KIB)

/* A line this short is read even when memory is tight: it may be a cancel. */
#define SHORT_LINE (16 * KIB)

static TAILQ_HEAD(, connection) connections = TAILQ_HEAD_INITIALIZER(connections);
static void *by_number;

/* Those whose lines wait until the monitor can be asked, and those that have replies to read. */
static TAILQ_HEAD(, connection) asking = TAILQ_HEAD_INITIALIZER(asking);
static TAILQ_HEAD(, connection) unread = TAILQ_HEAD_INITIALIZER(unread);

void connection_add(uint64_t number, int fd)
{
	struct connection *connection = must(calloc(1, sizeof(*connection)));

	connection->number = number;
	connection->fd = fd;
	connection->broken = fd < 0;
	TAILQ_INIT(&connection->calls);
	TAILQ_INIT(&connection->paused);
	TAILQ_INSERT_HEAD(&connections, connection, link);
	must(tsearch(connection, &by_number, compare_numbers));
	stirred_set(connection, true);
}

struct connection *connection_find(uint64_t number)
{
	return tree_find(&number, &by_number, compare_numbers);
}

bool connections_remain(void)
{
	return !TAILQ_EMPTY(&connections);
}

static void connection_free(struct connection *connection)
{
	/* Told first, the monitor counts these runs as cancelled rather than as broken. */
	front_ask(connection, &(struct ask){ .type = ASK_CLOSED });
	FOR_EACH_SAFE(call, &connection->calls, link)
		call_free(call);
	front_unwatch(&connection->source, &connection->fd);
	buffer_free(&connection->in);
	buffer_free(&connection->out);
	stirred_set(connection, false);
	SET_LISTED(&asking, connection, asking_link, false);
	SET_LISTED(&unread, connection, unread_link, false);
	tdelete(connection, &by_number, compare_numbers);
	TAILQ_REMOVE(&connections, connection, link);
	free(connection);
}

static int on_connection(sd_event_source *source UNUSED, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;

	stirred_set(connection, true);
	/* Unlike a half-close, this means that nobody is left to read a reply. */
	connection->broken |= (events & (EPOLLHUP | EPOLLERR)) != 0;
	if (events & EPOLLOUT)
		reply_flush(connection);
	if (events & EPOLLIN) {
		int r = buffer_read(&connection->in, fd,
				    connection->in.size ? READ_SIZE : SHORT_LINE);

		connection->broken |= r < 0 && r != -EAGAIN;
		connection->ended |= r == 0;
		if (r == 0 && connection->in.size)
			buffer_puts(&connection->in, "\n");
	}
	return 0;
}

static bool has_room(const struct connection *connection)
{
	size_t most_unread = front_is_tight() ? SHORT_LINE : front_budget() / 4;

	return !connection->burden.stdin_to_spare && connection->out.size < most_unread;
}

static int check_length(const struct connection *connection, size_t length, struct refusal *why)
{
	if (length > MAX_LINE)
		return refuse(why, TOO_LARGE, "a request is one line of at most 64 MiB");
	if (length > SHORT_LINE &&
	    (front_is_tight() || connection->burden.bytes > front_budget() / 2))
		return refuse(why, BUSY,
			      "too much of your data is waiting; read replies and try again");
	return 0;
}

/* The id of a line that is too long to parse, if it stands first, as clients usually put it. */
static char *leading_id(const struct buffer *line)
{
	struct json object = { line->data, MIN(line->size, (size_t)MAX_ID + 32) }, key,
		    value = { 0 };

	if (json_type(object) != JSON_OBJECT || !json_next(object, &key, &value) ||
	    !json_equals(key, "id") || json_parse(value.text, value.size, &value, NULL) < 0)
		return NULL;
	return request_id(value);
}

static void take_lines(struct connection *connection)
{
	struct buffer *in = &connection->in;
	struct refusal why;

	while (connection->scanned < in->size && !connection->broken && has_room(connection) &&
	       front_can_ask()) {
		char *end = memchr(in->data + connection->scanned, '\n',
				   in->size - connection->scanned);
		size_t length = end ? (size_t)(end - in->data) : in->size;

		if (!connection->skipping && check_length(connection, length, &why) < 0) {
			auto_free char *id = leading_id(in);

			calls_refuse(connection, id, NULL, &why);
			connection->skipping = true;
		}
		if (end && !connection->skipping)
			call_begin(connection, in->data, length);
		if (end || connection->skipping)
			buffer_consume(in, length + 1);
		connection->scanned = end ? 0 : in->size;
		connection->skipping &= !end;
	}
}

static void give_up_calls(struct connection *connection)
{
	struct refusal why;

	/* A refusal says that nothing ran. The others are told by the connection's end. */
	refuse(&why, BUSY, "the daemon stopped; connect again");
	FOR_EACH_SAFE(call, &connection->calls, link) {
		if (!call->started)
			reply_error(connection, call->request.id, &why);
		call_free(call);
	}
}

static void settle(struct connection *connection)
{
	take_lines(connection);
	if (front_is_stopping())
		give_up_calls(connection);
	/* Every open stdin ends with the last request. */
	if (connection->ended && connection->in.size == 0 && !connection->all_read) {
		connection->all_read = true;
		FOR_EACH_SAFE(call, &connection->calls, link)
			pipes_settle(call);
	}
	if (connection->broken || ((connection->all_read || front_is_stopping()) &&
				   connection->out.size == 0 && TAILQ_EMPTY(&connection->calls))) {
		connection_free(connection);
		return;
	}
	pipes_resume_output(connection);

	bool hold = connection->burden.short_of_room ||
		    connection->out.size > (front_is_tight() ? 0 : HIGH_WATER);
	if (hold != connection->held)
		front_ask(connection, &(struct ask){ .type = ASK_HOLD, .detail = hold });
	connection->held = hold;
	bool lines_wait = connection->scanned < connection->in.size;
	bool reading = !connection->ended && !front_is_stopping() && !lines_wait;

	front_watch(&connection->source, connection->fd,
		    EPOLLHUP | (reading ? EPOLLIN : 0) | (connection->out.size ? EPOLLOUT : 0),
		    on_connection, connection);
	SET_LISTED(&asking, connection, asking_link, lines_wait && has_room(connection));
	SET_LISTED(&unread, connection, unread_link, connection->out.size > 0);
	stirred_set(connection, false);
}

static struct connection *next_to_settle(void)
{
	static bool was_stopping, was_tight;

	if (front_is_stopping() && !was_stopping)
		FOR_EACH_SAFE(connection, &connections, link)
			stirred_set(connection, true);
	if (front_is_tight() != was_tight)
		FOR_EACH_SAFE(connection, &unread, unread_link)
			stirred_set(connection, true);
	was_stopping = front_is_stopping();
	was_tight = front_is_tight();
	pipes_resume_files();

	/* Those that waited go first, and in turn, so that a busy one cannot keep the monitor. */
	struct connection *waited = front_can_ask() ? TAILQ_FIRST(&asking) : NULL;
	if (waited)
		SET_LISTED(&asking, waited, asking_link, false);
	return waited ?: stirred_first();
}

void connections_settle(void)
{
	for (struct connection *connection; (connection = next_to_settle());)
		settle(connection);
}
