#include "mcp/sessions.h"

#include <inttypes.h>
#include <sys/random.h>

#include "base/json_write.h"
#include "lib/connection.h"
#include "lib/reply.h"

/* With the prefix, within snipd's 63. */
#define MAX_NAME_BYTES 40

static char prefix[sizeof("mcp-0123456789abcdef.")];

int sessions_add_name(struct buffer *request, struct json name, struct buffer *why_not)
{
	auto_buffer struct buffer whole = { 0 };
	uint64_t random;

	if (!*prefix) {
		if (getrandom(&random, sizeof(random), 0) < 0) {
			buffer_printf(why_not, "name a session: %s", strerror(errno));
			return -EINVAL;
		}
		FORMAT(prefix, "mcp-%016" PRIx64 ".", random);
	}
	/* snipd's messages show the prefix, and the model may copy it from there. */
	if (!starts_with(label_of(name).text, prefix))
		buffer_puts(&whole, prefix);
	if (json_string(name, &whole) < 0 || whole.size > strlen(prefix) + MAX_NAME_BYTES ||
	    !has_name_characters(whole.data)) {
		buffer_printf(why_not, "a session's name must be at most %d " NAME_CHARACTERS,
			      MAX_NAME_BYTES);
		return -EINVAL;
	}
	json_key(request, "session");
	json_put_string(request, whole.data, whole.size);
	return 0;
}

void sessions_close_all(void)
{
	auto_connection struct connection snipd = CONNECTION_CLOSED;
	auto_buffer struct buffer store = { 0 }, closed = { 0 };
	struct json list, reply;

	/* A daemon that is down has no sessions. */
	if (!*prefix || connection_open(&snipd) < 0 ||
	    connection_ask(&snipd, "{\"op\":\"session_list\"}", &store, &list) < 0)
		return;
	FOR_EACH_ITEM(session, json_get(list, "sessions")) {
		auto_buffer struct buffer request = { 0 };
		struct label name = reply_label(session, "name");

		if (!starts_with(name.text, prefix))
			continue;
		buffer_puts(&request, "{\"op\":\"session_close\"");
		json_add_text(&request, "session", name.text);
		buffer_puts(&request, "}");
		if (connection_ask(&snipd, request.data, &closed, &reply) < 0)
			return;
	}
}
