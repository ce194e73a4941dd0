/* A caller's connection: lines in, lines out, and back-pressure both ways. */
#include "front/front.h"

#include "front/call.h"

#define READ_SIZE (256 * KIB)

/* A line this short is read even when memory is tight: it may be a cancel. */
#define SHORT_LINE (16 * KIB)

static TAILQ_HEAD(, connection) connections = TAILQ_HEAD_INITIALIZER(connections);

void connection_add(uint64_t number, int fd)
{
	struct connection *connection = must(calloc(1, sizeof(*connection)));

	connection->number = number;
	connection->fd = fd;
	connection->broken = fd < 0;
	TAILQ_INIT(&connection->calls);
	TAILQ_INSERT_HEAD(&connections, connection, link);
}

struct connection *connection_find(uint64_t number)
{
	FOR_EACH_SAFE(connection, &connections, link)
		if (connection->number == number)
			return connection;
	return NULL;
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
	TAILQ_REMOVE(&connections, connection, link);
	free(connection);
}

static int on_connection(sd_event_source *source UNUSED, int fd, uint32_t events, void *context)
{
	struct connection *connection = context;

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

static bool memory_is_tight(void)
{
	return buffer_total() > front_budget();
}

static bool can_take_more(const struct connection *connection)
{
	size_t most_unread = memory_is_tight() ? SHORT_LINE : front_budget() / 4;

	FOR_EACH_SAFE(call, &connection->calls, link)
		if (call_has_stdin_to_spare(call))
			return false;
	return front_can_ask() && connection->out.size < most_unread;
}

static int check_length(const struct connection *connection, size_t length, struct refusal *why)
{
	if (length > MAX_LINE)
		return refuse(why, TOO_LARGE, "a request is one line of at most 64 MiB");
	if (length > SHORT_LINE &&
	    (memory_is_tight() || connection->call_bytes > front_budget() / 2))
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

	while (connection->scanned < in->size && !connection->broken && can_take_more(connection)) {
		char *end = memchr(in->data + connection->scanned, '\n',
				   in->size - connection->scanned);
		size_t length = end ? (size_t)(end - in->data) : in->size;

		if (!connection->skipping && check_length(connection, length, &why) < 0) {
			auto_free char *id = leading_id(in);

			call_refuse(connection, id, NULL, &why);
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

static void settle(struct connection *connection)
{
	struct refusal why;

	take_lines(connection);
	bool all_read = connection->ended && connection->in.size == 0;
	bool hold = connection->out.size > (memory_is_tight() ? 0 : HIGH_WATER);
	FOR_EACH_SAFE(call, &connection->calls, link) {
		if (!front_is_stopping()) {
			call_settle(call, all_read);
			hold |= !pipes_may_return_more(call);
			continue;
		}
		/* A refusal says that nothing ran. The others are told by the connection's end. */
		refuse(&why, BUSY, "the daemon stopped; connect again");
		if (!call->started)
			reply_error(connection, call->request.id, &why);
		call_free(call);
	}
	if (connection->broken || ((all_read || front_is_stopping()) && connection->out.size == 0 &&
				   TAILQ_EMPTY(&connection->calls))) {
		connection_free(connection);
		return;
	}

	if (hold != connection->held)
		front_ask(connection, &(struct ask){ .type = ASK_HOLD, .detail = hold });
	connection->held = hold;
	bool reading = !connection->ended && !front_is_stopping() &&
		       connection->scanned == connection->in.size;

	front_watch(&connection->source, connection->fd,
		    EPOLLHUP | (reading ? EPOLLIN : 0) | (connection->out.size ? EPOLLOUT : 0),
		    on_connection, connection);
}

void connections_settle(void)
{
	FOR_EACH_SAFE(connection, &connections, link)
		settle(connection);
}
