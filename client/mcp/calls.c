#include "mcp/calls.h"

#include <inttypes.h>
#include <sys/queue.h>

#include "base/json_write.h"
#include "lib/connection.h"
#include "lib/reply.h"
#include "mcp/drafts.h"
#include "mcp/files.h"
#include "mcp/present.h"
#include "mcp/rpc.h"
#include "mcp/sessions.h"
#include "mcp/tools.h"

/* Calls this close together share one look at policy. A listing always has its own. */
#define POLICY_LIFE_US 1000000
#define LISTING_LIFE_MS 60000
/* Some hosts give up on a call that has been silent for a minute. */
#define PROGRESS_US 2000000

struct call {
	TAILQ_ENTRY(call) link;
	char *message;
	struct rpc_request rpc; /* borrowed from `message` */
	uint64_t number;        /* its id with snipd; 0 while it waits for policy */
	uint64_t clearances;    /* how many there had been when it was sent */
	struct buffer request;
	struct buffer answer; /* if it has one, whatever snipd replies */
	struct draft *draft;  /* which awaits the reply */
	struct buffer remarks;
	struct transcript *transcript;
	uint64_t arrived_us, progress_due_us;
	bool cancelled;
};

static TAILQ_HEAD(, call) calls = TAILQ_HEAD_INITIALIZER(calls);
static struct connection snipd = { .fd = -1 };
static struct setup setup;
static struct buffer info;
static struct buffer listed; /* the tools as last shown to a host that takes notifications */
static uint64_t policy_expires_us, last_number;
static uint64_t clearances; /* the times that orphaned sessions were found and closed */
static bool asking;

static void call_free(struct call *call)
{
	TAILQ_REMOVE(&calls, call, link);
	if (call->draft)
		draft_end(call->draft, (struct json){ 0 });
	buffer_free(&call->request);
	buffer_free(&call->answer);
	buffer_free(&call->remarks);
	transcript_free(call->transcript);
	rpc_batch_release(call->rpc.batch);
	free(call->message);
	free(call);
}

static bool is_listing(const struct call *call)
{
	return json_equals(call->rpc.method, "tools/list");
}

static void answer_listing(struct call *call)
{
	struct buffer *out = rpc_result(&call->rpc);

	tools_list(out, &setup);
	rpc_add_lifetime(out, &call->rpc, setup.info.text ? LISTING_LIFE_MS : 0);
	rpc_finish();
	buffer_free(&listed);
	if (!call->rpc.stateless)
		tools_list(&listed, &setup);
	call_free(call);
}

/* Ends a call whose answer does not depend on snipd's reply. */
static bool settle(struct call *call)
{
	if (!call->cancelled && !call->answer.size)
		return false;
	if (!call->cancelled) {
		json_add_raw(rpc_result(&call->rpc), NULL, call->answer.data);
		rpc_finish();
	}
	call_free(call);
	return true;
}

static void refuse(struct call *call, const char *code, const char *message)
{
	if (settle(call))
		return;
	present_refusal(rpc_result(&call->rpc), code, message);
	rpc_finish();
	call_free(call);
}

/* Hosts list tools once, as they start, so a listing is answered even without snipd. */
static void fail_calls(bool running_too, const char *code, const char *message)
{
	setup.info = (struct json){ 0 };
	buffer_free(&info);
	policy_expires_us = 0;
	asking = false;
	FOR_EACH_SAFE(call, &calls, link) {
		if (is_listing(call))
			answer_listing(call);
		else if (running_too || !call->number)
			refuse(call, code, message);
	}
}

static void disconnect(int error)
{
	auto_buffer struct buffer why = { 0 };

	connection_explain(&why, error);
	connection_close(&snipd);
	fail_calls(true, "disconnected", why.data);
}

/* snipd takes requests in order, so nothing waits for the answer, whose id is no call's. */
static void close_session(const char *member)
{
	auto_free char *request =
		format("{\"op\":\"session_close\",\"id\":%" PRIu64 ",%s}", ++last_number, member);

	connection_send(&snipd, request, strlen(request));
}

static void send_run(struct call *call)
{
	call->clearances = clearances;
	connection_send(&snipd, call->request.data, call->request.size);
}

static void start_run(struct call *call)
{
	struct order order = { 0 };

	if (tools_call(&setup, call->rpc.params, &order) < 0) {
		rpc_error(&call->rpc, RPC_INVALID_PARAMS, order.why_not.data);
		rpc_finish();
		call_free(call);
	} else if (order.answer.size && !order.answer_waits) {
		buffer_puts(&call->answer, order.answer.data);
		settle(call);
	} else {
		buffer_add(&call->answer, order.answer.data, order.answer.size);
		buffer_add(&call->remarks, order.remarks.data, order.remarks.size);
		call->transcript = transcript_new();
		call->draft = order.draft;
		if (call->draft)
			draft_begin(call->draft);
		call->number = ++last_number;
		if (order.closing.size)
			close_session(order.closing.data);
		buffer_printf(&call->request, "{\"id\":%" PRIu64 ",%s}", call->number,
			      order.request.data);
		send_run(call);
	}
	order_free(&order);
}

static void announce_changes(void)
{
	auto_buffer struct buffer tools = { 0 };

	if (!listed.size)
		return;
	tools_list(&tools, &setup);
	if (same(tools.data, listed.data))
		return;
	rpc_notify("notifications/tools/list_changed");
	buffer_free(&listed);
}

static void take_policy(struct json reply)
{
	bool changed = info.size != reply.size || memcmp(info.data, reply.text, reply.size) != 0;

	buffer_free(&info);
	buffer_add(&info, reply.text, reply.size);
	setup.info = (struct json){ info.data, info.size };
	policy_expires_us = now_us() + POLICY_LIFE_US;
	asking = false;
	FOR_EACH_SAFE(call, &calls, link) {
		if (is_listing(call))
			answer_listing(call);
		else if (!call->number)
			start_run(call);
	}
	if (changed)
		announce_changes();
}

/* True if the sessions of a killed server may have been in the call's way, and are now gone. */
static bool made_room(const struct call *call, struct json code)
{
	if (!json_equals(code, "forbidden") && !json_equals(code, "busy"))
		return false;
	if (call->clearances == clearances)
		clearances += sessions_close_orphans();
	return call->clearances != clearances;
}

static void present(struct call *call, struct json result, struct draft *draft)
{
	auto_buffer struct buffer files = { 0 };
	struct outcome outcome = {
		.run = { .request = { call->request.data, call->request.size },
			 .result = result,
			 .info = setup.info,
			 .by_model = true,
			 .write_tier = tools_write_tier(&setup) },
		.transcript = call->transcript,
		.draft = draft,
		.remarks = &call->remarks,
		.files = &files,
	};

	transcript_keep(call->transcript, result);
	call->transcript = NULL;
	files_settle(setup.out, outcome.run.request, result, &files);
	present_result(rpc_result(&call->rpc), &outcome);
	rpc_finish();
}

static void answer_call(struct call *call, struct json reply, struct json error)
{
	struct draft *draft = call->draft;

	if (!call->cancelled && made_room(call, json_get(error, "code"))) {
		send_run(call);
		return;
	}
	if (draft)
		draft_end(draft, reply);
	call->draft = NULL;
	if (settle(call))
		return;
	if (error.text) {
		refuse(call, reply_label(error, "code").text, reply_label(error, "message").text);
		return;
	}
	present(call, reply, draft);
	call_free(call);
}

static void take_reply(struct json reply)
{
	struct json id = json_get(reply, "id"), error = json_get(reply, "error");
	uint64_t number = reply_number(reply, "id");
	bool turned_away = json_type(id) == JSON_NULL;

	if (number) {
		FOR_EACH_SAFE(call, &calls, link)
			if (call->number == number && json_get(reply, "event").text)
				transcript_add_event(call->transcript, reply);
			else if (call->number == number)
				answer_call(call, reply, error);
	} else if (error.text) {
		fail_calls(turned_away, reply_label(error, "code").text,
			   reply_label(error, "message").text);
		if (turned_away)
			connection_close(&snipd);
	} else {
		take_policy(reply);
	}
}

void calls_serve(void)
{
	struct json reply;
	int r = connection_pump(&snipd);

	while (r >= 0 && (r = connection_next(&snipd, &reply)) > 0)
		take_reply(reply);
	if (r < 0)
		disconnect(r);
}

static void ask_for_policy(void)
{
	static const char question[] = "{\"id\":\"info\",\"op\":\"info\"}";
	int r = snipd.fd < 0 ? connection_open(&snipd) : 0;

	if (r < 0) {
		disconnect(r);
		return;
	}
	connection_send(&snipd, question, strlen(question));
	asking = true;
}

void calls_add(struct json message, struct rpc_batch *batch)
{
	struct call *call = must(calloc(1, sizeof(*call)));

	call->message = must(strndup(message.text, message.size));
	call->rpc = rpc_request_of((struct json){ call->message, message.size }, batch);
	call->arrived_us = now_us();
	call->progress_due_us = call->arrived_us + PROGRESS_US;
	rpc_batch_hold(batch);
	TAILQ_INSERT_TAIL(&calls, call, link);
	if (asking)
		return;
	if (is_listing(call) || now_us() >= policy_expires_us)
		ask_for_policy();
	else
		start_run(call);
}

void calls_cancel(struct json id)
{
	char cancel[64];

	FOR_EACH_SAFE(call, &calls, link) {
		if (json_type(id) != json_type(call->rpc.id) ||
		    !same(label_of(id).text, label_of(call->rpc.id).text))
			continue;
		FORMAT(cancel, "{\"op\":\"cancel\",\"id\":%" PRIu64 "}", call->number);
		if (call->number)
			connection_send(&snipd, cancel, strlen(cancel));
		/* What it changed until now is in its reply. */
		call->cancelled = true;
		if (!call->draft)
			call_free(call);
	}
}

int calls_report_progress(void)
{
	uint64_t now = now_us(), next = UINT64_MAX;

	FOR_EACH_SAFE(call, &calls, link) {
		enum json_type token = json_type(call->rpc.progress_token);

		if (call->cancelled || (token != JSON_STRING && token != JSON_NUMBER))
			continue;
		if (call->progress_due_us <= now) {
			rpc_notify_progress(&call->rpc, (now - call->arrived_us) / 1000000);
			call->progress_due_us = now + PROGRESS_US;
		}
		next = MIN(next, call->progress_due_us);
	}
	return next == UINT64_MAX ? -1 : (int)((next - now) / 1000 + 1);
}

void calls_start(const char *tier, const struct project *project, const char *out)
{
	setup = (struct setup){ .tier = tier ?: "read-only", .project = project, .out = out };
	policy_expires_us = 0;
}

bool calls_pending(void)
{
	return !TAILQ_EMPTY(&calls);
}

struct pollfd calls_watch(void)
{
	return (struct pollfd){ snipd.fd, connection_events(&snipd), 0 };
}

void calls_free(void)
{
	FOR_EACH_SAFE(call, &calls, link)
		call_free(call);
	drafts_free();
	transcripts_free();
	connection_close(&snipd);
	buffer_free(&info);
	buffer_free(&listed);
}
