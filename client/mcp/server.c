/* Reads the host's messages, and answers those that do not need snipd. */
#include <err.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "mcp/calls.h"
#include "mcp/files.h"
#include "mcp/hosts.h"
#include "mcp/mcp.h"
#include "mcp/rpc.h"
#include "mcp/sessions.h"

#define READ_BYTES (64 * KIB)
/* Well under snipd's own limit, past which it would drop every call in flight. */
#define MAX_MESSAGE_BYTES (32 * MIB)
/* For closing sessions at exit, should snipd not answer. */
#define CLOSING_SECONDS 10
#define DISCOVERY_LIFE_MS 3600000
#define BATCHING_REVISION "2025-03-26"

/* Those that start with `initialize`, the latest first. */
static const char *const revisions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

static const char *agreed = "";

struct input {
	struct buffer unread;
	bool ended, skipping;
};

/* `request` is NULL if there is none to speak of. */
static void fail(const struct rpc_request *request, enum rpc_error code, const char *message)
{
	rpc_error(request ?: &(struct rpc_request){ 0 }, code, message);
	rpc_finish();
}

static void add_revisions(struct buffer *out, const char *key)
{
	json_add_raw(out, key, "[\"" RPC_STATELESS_REVISION "\"");
	for (size_t i = 0; i < COUNT(revisions); i++)
		json_add_text(out, NULL, revisions[i]);
	buffer_puts(out, "]");
}

static const char *find_revision(struct json name)
{
	for (size_t i = 0; i < COUNT(revisions); i++)
		if (json_equals(name, revisions[i]))
			return revisions[i];
	return NULL;
}

static void answer_initialize(const struct rpc_request *request)
{
	struct buffer *out = rpc_result(request);

	host_introduce(json_get(request->params, "clientInfo"));
	agreed = find_revision(json_get(request->params, "protocolVersion")) ?: revisions[0];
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
		rpc_error(request, RPC_UNSUPPORTED_REVISION, "unsupported protocol version");

	json_add_raw(out, "data", "{");
	add_revisions(out, "supported");
	json_add_text(out, "requested", label_of(request->revision).text);
	buffer_puts(out, "}");
	rpc_finish();
}

static void take_request(struct json message, const struct rpc_request *request)
{
	struct json method = request->method;

	host_introduce(request->client);
	if (json_equals(method, "initialize")) {
		answer_initialize(request);
	} else if (request->revision.text && !request->stateless &&
		   !find_revision(request->revision)) {
		refuse_revision(request);
	} else if (json_equals(method, "tools/call") || json_equals(method, "tools/list")) {
		calls_add(message, request->batch);
	} else if (json_equals(method, "server/discover")) {
		answer_discover(request);
	} else if (json_equals(method, "ping")) {
		rpc_result(request);
		rpc_finish();
	} else {
		fail(request, RPC_METHOD_NOT_FOUND, "no such method: this server has only tools");
	}
}

static void take_message(struct json message, struct rpc_batch *batch)
{
	struct rpc_request request = rpc_request_of(message, batch);
	bool has_id = json_type(request.id) == JSON_STRING || json_type(request.id) == JSON_NUMBER;

	/* We ask nothing, so a response needs no attention. */
	if (json_get(message, "result").text || json_get(message, "error").text)
		return;
	if (json_type(request.method) != JSON_STRING || (request.id.text && !has_id))
		fail(has_id ? &request : &(struct rpc_request){ .batch = batch },
		     RPC_INVALID_REQUEST,
		     "a message must be one object, with a 'method' and a string or number as "
		     "'id'");
	else if (has_id)
		take_request(message, &request);
	else if (json_equals(request.method, "notifications/cancelled"))
		calls_cancel(json_get(request.params, "requestId"));
}

static void take_batch(struct json messages)
{
	if (!same(agreed, BATCHING_REVISION) || !json_next(messages, NULL, &(struct json){ 0 })) {
		fail(NULL, RPC_INVALID_REQUEST,
		     "a batch may not be empty, and only revision " BATCHING_REVISION " has them");
		return;
	}

	struct rpc_batch *batch = rpc_batch_new();
	FOR_EACH_ITEM(message, messages)
		take_message(message, batch);
	rpc_batch_release(batch);
}

static void take_line(const char *line, size_t size)
{
	struct json message;
	struct json_fault fault;
	char why[128];

	if (strspn(line, " \t\r\n") >= size)
		return;
	if (json_parse(line, size, &message, &fault) < 0)
		fail(NULL, RPC_PARSE_ERROR,
		     FORMAT(why, "not JSON: %s, at byte %zu", fault.why, fault.offset));
	else if (json_type(message) == JSON_ARRAY)
		take_batch(message);
	else
		take_message(message, NULL);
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
		fail(NULL, RPC_INVALID_REQUEST, "a message may be at most 32 MiB");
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
	for (int patience_ms = -1; !input->ended || calls_pending();) {
		struct pollfd watched[] = {
			calls_watch(),
			{ input->ended ? -1 : STDIN_FILENO, POLLIN, 0 },
			{ STDOUT_FILENO, 0, 0 },
			{ stops, POLLIN, 0 },
		};

		TRY_SYS(TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), patience_ms)));
		if (watched[2].revents || watched[3].revents)
			return 0;
		/* snipd first: a call that follows a restart must not go down the old connection.
		 */
		if (watched[0].revents)
			calls_serve();
		if (watched[1].revents)
			TRY(read_input(input));
		patience_ms = calls_report_progress();
		TRY(rpc_flush());
	}
	return 0;
}

/* If snipd cannot say, the server starts all the same, and each call tells what is wrong. */
static void check_tier(const char *name)
{
	auto_connection struct connection snipd = CONNECTION_CLOSED;
	auto_buffer struct buffer store = { 0 };
	struct json info;

	if (name && connection_open(&snipd) == 0 &&
	    connection_ask(&snipd, "{\"op\":\"info\"}", &store, &info) == 0 &&
	    json_get(info, "tiers").text &&
	    !json_equals(json_get(request_tier(info, name), "name"), name))
		die("--tier %s: write it as policy does, '%s'", name,
		    reply_label(info_tier(info, name), "name").text);
}

int command_mcp(const struct options *options)
{
	const struct project *project = project_find(options);
	auto_buffer struct buffer fields = { 0 };
	struct input input = { 0 };

	/* A path that no request can hold ends the server now, and not at its first call. */
	project_add_fields(&fields, project);
	check_tier(options->tier);

	auto_free char *out = options->out ? files_prepare(options->out) : NULL;
	if (isatty(STDIN_FILENO))
		warnx("this is for an MCP host to start, and now waits for its messages: see "
		      "snipctl-mcp(1)");
	(void)signal(SIGPIPE, SIG_IGN);
	calls_start(options->tier, project, out);

	int r = serve(&input);
	calls_free();
	alarm(CLOSING_SECONDS);
	sessions_close_all();
	buffer_free(&input.unread);
	if (r < 0 && r != -EPIPE)
		die("talk to the MCP host: %s", strerror(-r));
	return EXIT_SUCCESS;
}
