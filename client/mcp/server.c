/* Reads the host's messages, and answers those that do not need snipd. */
#include <err.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "mcp/calls.h"
#include "mcp/mcp.h"
#include "mcp/rpc.h"
#include "mcp/sessions.h"

#define READ_BYTES (64 * KIB)
/* Well under snipd's own limit, past which it would drop every call in flight. */
#define MAX_MESSAGE_BYTES (32 * MIB)
/* For closing sessions at exit, should snipd not answer. */
#define CLOSING_SECONDS 10
#define DISCOVERY_LIFE_MS 3600000

/* Those that start with `initialize`, the latest first. */
static const char *const revisions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

struct input {
	struct buffer unread;
	bool ended, skipping;
};

static void fail(struct json id, enum rpc_error code, const char *message)
{
	rpc_error(id, code, message);
	rpc_finish();
}

static void add_revisions(struct buffer *out, const char *key)
{
	json_add_raw(out, key, "[\"" RPC_STATELESS_REVISION "\"");
	for (size_t i = 0; i < COUNT(revisions); i++)
		json_add_text(out, NULL, revisions[i]);
	buffer_puts(out, "]");
}

static void answer_initialize(const struct rpc_request *request)
{
	struct buffer *out = rpc_result(request);
	const char *agreed = revisions[0];

	for (size_t i = 0; i < COUNT(revisions); i++)
		if (json_equals(json_get(request->params, "protocolVersion"), revisions[i]))
			agreed = revisions[i];
	json_add_text(out, "protocolVersion", agreed);
	json_add_raw(out, "capabilities", "{\"tools\":{\"listChanged\":true}}");
	rpc_add_server_info(out, "serverInfo");
	rpc_finish();
}

static void answer_discover(const struct rpc_request *request)
{
	struct buffer *out = rpc_result(request);

	add_revisions(out, "supportedVersions");
	json_add_raw(out, "capabilities", "{\"tools\":{}}");
	rpc_add_lifetime(out, request, DISCOVERY_LIFE_MS);
	rpc_finish();
}

static void refuse_revision(const struct rpc_request *request)
{
	struct buffer *out =
		rpc_error(request->id, RPC_UNSUPPORTED_REVISION, "unsupported protocol version");

	json_add_raw(out, "data", "{");
	add_revisions(out, "supported");
	json_add_text(out, "requested", label_of(request->revision).text);
	buffer_puts(out, "}");
	rpc_finish();
}

static void take_request(struct json message, const struct rpc_request *request)
{
	struct json method = request->method;

	if (json_equals(method, "initialize")) {
		answer_initialize(request);
	} else if (request->revision.text &&
		   !json_equals(request->revision, RPC_STATELESS_REVISION)) {
		refuse_revision(request);
	} else if (json_equals(method, "tools/call") || json_equals(method, "tools/list")) {
		calls_add(message);
	} else if (json_equals(method, "server/discover")) {
		answer_discover(request);
	} else if (json_equals(method, "ping")) {
		rpc_result(request);
		rpc_finish();
	} else {
		fail(request->id, RPC_METHOD_NOT_FOUND,
		     "no such method: this server has only tools");
	}
}

static void take_message(struct json message)
{
	struct rpc_request request = rpc_request_of(message);
	bool has_id = json_type(request.id) == JSON_STRING || json_type(request.id) == JSON_NUMBER;

	/* We ask nothing, so a response needs no attention. */
	if (json_get(message, "result").text || json_get(message, "error").text)
		return;
	if (json_type(request.method) != JSON_STRING || (request.id.text && !has_id))
		fail(has_id ? request.id : (struct json){ 0 }, RPC_INVALID_REQUEST,
		     "a message must be one object, with a 'method' and a string or number as "
		     "'id'");
	else if (has_id)
		take_request(message, &request);
	else if (json_equals(request.method, "notifications/cancelled"))
		calls_cancel(json_get(request.params, "requestId"));
}

static void take_line(const char *line, size_t size)
{
	struct json message;
	struct json_fault fault;
	char why[128];

	if (strspn(line, " \t\r\n") >= size)
		return;
	if (json_parse(line, size, &message, &fault) == 0)
		take_message(message);
	else
		fail((struct json){ 0 }, RPC_PARSE_ERROR,
		     FORMAT(why, "not JSON: %s, at byte %zu", fault.why, fault.offset));
}

static int read_input(struct input *input)
{
	struct buffer *unread = &input->unread;
	size_t searched = unread->size;
	int n = buffer_read(unread, STDIN_FILENO, READ_BYTES);

	if (n < 0)
		return n == -EAGAIN ? 0 : n;
	input->ended = n == 0;
	if (input->ended)
		buffer_puts(unread, "\n");
	for (const char *end;
	     unread->size && (end = memchr(unread->data + searched, '\n', unread->size - searched));
	     searched = 0) {
		size_t size = (size_t)(end - unread->data);

		if (!input->skipping)
			take_line(unread->data, size);
		input->skipping = false;
		buffer_consume(unread, size + 1);
	}
	if (unread->size > MAX_MESSAGE_BYTES && !input->skipping) {
		fail((struct json){ 0 }, RPC_INVALID_REQUEST, "a message may be at most 32 MiB");
		input->skipping = true;
	}
	if (input->skipping)
		buffer_free(unread);
	return 0;
}

/* Hosts end a server with a signal, which must not leave its sessions behind. */
static int catch_stops(void)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGHUP);
	TRY_SYS(sigprocmask(SIG_BLOCK, &stops, NULL));
	return or_errno(signalfd(-1, &stops, SFD_CLOEXEC));
}

/* After stdin ends, calls in flight are still answered, unless nobody is left to read. */
static int serve(struct input *input)
{
	auto_close int stops = catch_stops();

	TRY(stops);
	while (!input->ended || calls_pending()) {
		struct pollfd watched[] = {
			calls_watch(),
			{ input->ended ? -1 : STDIN_FILENO, POLLIN, 0 },
			{ STDOUT_FILENO, 0, 0 },
			{ stops, POLLIN, 0 },
		};

		TRY_SYS(TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)));
		if (watched[2].revents || watched[3].revents)
			return 0;
		/* snipd first: a call that follows a restart must not go down the old connection.
		 */
		if (watched[0].revents)
			calls_serve();
		if (watched[1].revents)
			TRY(read_input(input));
		TRY(rpc_flush());
	}
	return 0;
}

int command_mcp(const struct options *options)
{
	const struct project *project = project_find(options);
	auto_buffer struct buffer fields = { 0 };
	struct input input = { 0 };

	/* A path that no request can hold ends the server now, and not at its first call. */
	project_add_fields(&fields, project);
	if (isatty(STDIN_FILENO))
		warnx("this is for an MCP host to start, and now waits for its messages: see "
		      "snipctl-mcp(1)");
	(void)signal(SIGPIPE, SIG_IGN);
	calls_start(options->tier, project);

	int r = serve(&input);
	calls_free();
	alarm(CLOSING_SECONDS);
	sessions_close_all();
	buffer_free(&input.unread);
	if (r < 0 && r != -EPIPE)
		die("talk to the MCP host: %s", strerror(-r));
	return EXIT_SUCCESS;
}
