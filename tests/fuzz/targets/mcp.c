/*
 * A host's messages. Every answer is a line of JSON, and snipd is never asked for a tier or a
 * workspace other than the configured ones. The first byte picks the tier.
 */
#include "../snipd.h"

#include "lib/connection.h"
#include "mcp/server.c" /* NOLINT(bugprone-suspicious-include): for its static reader */

#define WORKSPACE "/srv/work"

static const char *configured;

int __wrap_connection_open(struct connection *connection)
{
	return connection->fd = 0;
}

void __wrap_connection_close(struct connection *connection)
{
	buffer_free(&connection->in);
	*connection = CONNECTION_CLOSED;
}

void __wrap_connection_send(struct connection *connection, const char *text, size_t size)
{
	struct json request = assert_object(text, size), op = json_get(request, "op");

	for (struct json key, value = { 0 }; json_next(request, &key, &value);) {
		assert(!json_equals(key, "tier") || json_equals(value, configured) ||
		       json_equals(value, "read-only"));
		assert(!json_equals(key, "workspace") || json_equals(value, WORKSPACE));
	}
	if (json_equals(op, "info"))
		buffer_add(&connection->out, snipd_info().text, snipd_info().size);
	else if (!op.text)
		snipd_result(request, &connection->out);
	else
		return;
	buffer_puts(&connection->out, "\n");
}

int __wrap_connection_next(struct connection *connection, struct json *reply)
{
	auto_free char *line = take_first_line(&connection->out);

	if (!*line)
		return 0;
	buffer_free(&connection->in);
	buffer_puts(&connection->in, line);
	*reply = (struct json){ connection->in.data, connection->in.size };
	return 1;
}

int __wrap_connection_pump(struct connection *connection UNUSED)
{
	return 0;
}

/* That of a batch is an array. */
static void check_answers(int fd)
{
	auto_buffer struct buffer text = text_of(fd);
	struct json answer;

	while (text.size) {
		auto_free char *line = take_first_line(&text);

		assert(json_parse(line, strlen(line), &answer, NULL) == 0);
		assert(json_type(answer) >= JSON_ARRAY);
	}
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	static const char *const tiers[] = { "read-only", "workspace-write", "pure" };
	static const struct project none, project = { .workspace = WORKSPACE };
	struct input input = { 0 };

	if (size == 0)
		return 0;
	auto_close int messages = file_of(data + 1, size - 1), answers = file_of("", 0);
	dup2(messages, STDIN_FILENO);
	dup2(answers, STDOUT_FILENO);
	configured = tiers[(unsigned char)*data % COUNT(tiers)];
	calls_start(configured, same(configured, "pure") ? &none : &project, NULL);
	agreed = "";
	host_introduce((struct json){ "{}", 2 });
	while (!input.ended && read_input(&input) == 0)
		calls_serve();
	assert(!calls_pending());
	rpc_flush();
	check_answers(answers);
	calls_free();
	buffer_free(&input.unread);
	return 0;
}
