/* Writes lines to a caller. */
#include "front/front.h"

#include "base/json_write.h"

void reply_flush(struct connection *connection)
{
	int r = connection->out.size ? buffer_write(&connection->out, connection->fd) : 0;

	connection->broken |= r < 0 && r != -EAGAIN;
	stirred_set(connection, true);
}

struct buffer *reply_begin(struct connection *connection, const char *id)
{
	buffer_puts(&connection->out, "{");
	if (id)
		json_add_raw(&connection->out, "id", id);
	return &connection->out;
}

void reply_end(struct connection *connection)
{
	buffer_puts(&connection->out, "}\n");
	reply_flush(connection);
}

void reply_error(struct connection *connection, const char *id, const struct refusal *why)
{
	struct buffer *out = reply_begin(connection, id);

	json_add_raw(out, "error", "{");
	json_add_text(out, "code", refusal_names[why->code]);
	json_add_text(out, "message", why->message);
	buffer_puts(out, "}");
	reply_end(connection);
}
