#include "http/queue.h"

#include <err.h>
#include <inttypes.h>
#include <microhttpd.h>

#include "base/json_write.h"
#include "http/metrics.h"
#include "lib/connection.h"
#include "lib/reply.h"

/* How old what we know of snipd may be: its ceilings, its slots, and that it answers at all. */
#define POLICY_LIFE_US 1000000
#define TICK_US 250000
/* After `busy`, when no reply of ours need ever come to say that there is room again. */
#define BUSY_PAUSE_US 100000
/* snipd takes a body this small even while too much of our data is waiting there. */
#define SMALL_BODY_BYTES (8 * KIB)
/* A health check may need a question, which goes out behind whatever snipd has yet to read. */
#define MAX_UNSENT_BYTES MIB

TAILQ_HEAD(exchanges, exchange);

static struct exchanges waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct exchanges running = TAILQ_HEAD_INITIALIZER(running);
static struct queue_state state;
static struct connection snipd = { .fd = -1 };
static sd_event_source *snipd_watch, *pause_timer, *tick;
static struct buffer info, snipd_status;
static uint64_t policy_expires_us, last_number, silent_since_us, stall_us;
static unsigned questions_open;
static bool small_paused, large_paused, stopping, draining, daemon_draining, outage_logged;

static void take_out(struct exchange *exchange)
{
	if (exchange->running) {
		TAILQ_REMOVE(&running, exchange, link);
		state.running--;
	} else {
		TAILQ_REMOVE(&waiting, exchange, link);
		state.waiting--;
	}
	exchange->running = false;
}

static void put_first(struct exchange *exchange)
{
	struct exchange *next = TAILQ_FIRST(&waiting);

	/* Health checks stay in front, since they need no slot. */
	while (next && !next->api->translate)
		next = TAILQ_NEXT(next, link);
	if (next)
		TAILQ_INSERT_BEFORE(next, exchange, link);
	else
		TAILQ_INSERT_TAIL(&waiting, exchange, link);
	state.waiting++;
}

static struct json fresh_status(void)
{
	bool fresh = state.daemon_up && now_us() < policy_expires_us;

	return (struct json){ fresh ? snipd_status.data : NULL, snipd_status.size };
}

static void turn_down(struct exchange *exchange, const char *why)
{
	take_out(exchange);
	if (exchange->api->always)
		exchange->api->finish(exchange, fresh_status());
	else
		exchange_refuse(exchange,
				exchange->abandoned ? STATUS_CLIENT_LEFT : exchange->api->retry,
				"busy", "%s", why);
	exchange->answered(exchange);
}

static void turn_down_all(struct exchanges *list, const char *why)
{
	FOR_EACH_SAFE(exchange, list, link)
		turn_down(exchange, why);
}

static void turn_down_health_checks(const char *why)
{
	FOR_EACH_SAFE(exchange, &waiting, link) {
		if (exchange->api->translate)
			break;
		turn_down(exchange, why);
	}
}

static void note_outage(const char *why)
{
	if (!outage_logged)
		warnx("%s", why);
	outage_logged = true;
	state.daemon_up = false;
}

/* Those who only waited are kept for the next connection, unless this one never worked. */
static void disconnect(const char *why)
{
	snipd_watch = sd_event_source_disable_unref(snipd_watch);
	connection_close(&snipd);
	turn_down_all(&running, why);
	if (!state.daemon_up)
		turn_down_all(&waiting, why);
	note_outage(why);
	policy_expires_us = questions_open = 0;
}

static void disconnect_for(int error)
{
	auto_buffer struct buffer why = { 0 };

	connection_explain(&why, error);
	disconnect(why.data);
}

static void take_policy(struct json id, struct json reply, struct json error)
{
	if (json_equals(id, "info")) {
		buffer_free(&info);
		buffer_add(&info, reply.text, error.text ? 0 : reply.size);
	} else {
		buffer_free(&snipd_status);
		buffer_add(&snipd_status, reply.text, reply.size);
		state.slots = reply_number(reply, "slots");
		daemon_draining = json_is_true(json_get(reply, "draining"));
	}
	if (error.text) {
		note_outage(reply_label(error, "message").text);
		turn_down_all(&waiting, reply_label(error, "message").text);
	}
	if (--questions_open > 0 || !info.size || !state.slots)
		return;
	if (outage_logged)
		warnx("snipd answers again");
	outage_logged = false;
	state.daemon_up = true;
	policy_expires_us = now_us() + POLICY_LIFE_US;
}

static bool is_large(const struct exchange *exchange)
{
	return exchange->body.size > SMALL_BODY_BYTES;
}

/* True if a refusal may not be the last word, and the exchange waits again. */
static bool try_again(struct exchange *exchange, struct json code)
{
	bool stale = json_equals(code, "forbidden") || json_equals(code, "bad_request");

	if (json_equals(code, "busy")) {
		large_paused = true;
		small_paused |= !is_large(exchange);
		sd_event_source_set_time_relative(pause_timer, BUSY_PAUSE_US);
		sd_event_source_set_enabled(pause_timer, SD_EVENT_ONESHOT);
	} else if (stale && exchange->api->fits_limits && !exchange->retried &&
		   !exchange->overdue) {
		/* A reload may just have lowered the ceiling that its limits were fitted to. */
		exchange->retried = true;
		policy_expires_us = 0;
	} else {
		return false;
	}
	take_out(exchange);
	put_first(exchange);
	if (exchange->overdue)
		queue_expire(exchange);
	return true;
}

static void take_outcome(struct exchange *exchange, struct json reply, struct json error)
{
	struct json status = json_get(reply, "status"), fault = json_get(reply, "fault");
	struct json outcome = error.text ? json_get(error, "code") : fault.text ? fault : status;

	if (!exchange->abandoned && try_again(exchange, json_get(error, "code")))
		return;
	metrics_count_outcome(label_of(outcome).text);
	if (exchange->abandoned || json_equals(status, "cancelled")) {
		turn_down(exchange,
			  "snipd cancelled the run, as it is stopping or was told to: try again");
		return;
	}
	take_out(exchange);
	/* snipd failed or died under the run, which says nothing about the code. */
	if (json_equals(json_get(error, "code"), "internal"))
		exchange_refuse(exchange, exchange->api->retry, "internal", "%s",
				reply_label(error, "message").text);
	else
		exchange->api->finish(exchange, reply);
	exchange->answered(exchange);
}

static void take_reply(struct json reply)
{
	struct json id = json_get(reply, "id"), error = json_get(reply, "error");
	uint64_t number = reply_number(reply, "id");
	struct exchange *exchange;

	if (json_type(id) == JSON_NULL) {
		state.daemon_up = false;
		disconnect(reply_label(error, "message").text);
	} else if (!number) {
		take_policy(id, reply, error);
	} else {
		TAILQ_FOREACH(exchange, &running, link)
			if (exchange->number == number)
				break;
		if (exchange)
			take_outcome(exchange, reply, error);
	}
}

/*
 * While answers fill our memory, further results stay with snipd, which keeps them. Clients have
 * a limited time to read, so this ends. Bodies, and the result that is arriving, do not cause it.
 */
static bool holds_back(void)
{
	return buffer_total() - snipd.in.capacity - snipd.out.capacity >=
	       QUEUE_MEMORY_BUDGET * 3 / 2;
}

static int on_snipd(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		    UNUSED void *none)
{
	struct json reply;
	int r = connection_pump(&snipd);

	silent_since_us = now_us();
	while (r >= 0 && (r = connection_next(&snipd, &reply)) > 0)
		take_reply(reply);
	if (r < 0)
		disconnect_for(r);
	return 0;
}

static int ask_for_policy(void)
{
	static const char *const questions[] = {
		"{\"id\":\"info\",\"op\":\"info\"}",
		"{\"id\":\"status\",\"op\":\"status\"}",
	};

	if (snipd.fd < 0) {
		TRY(connection_open(&snipd));
		TRY(sd_event_add_io(sd_event_source_get_event(pause_timer), &snipd_watch, snipd.fd,
				    EPOLLIN, on_snipd, NULL));
	}
	silent_since_us = now_us();
	for (; questions_open < COUNT(questions); questions_open++)
		connection_send(&snipd, questions[questions_open],
				strlen(questions[questions_open]));
	return 0;
}

/* Writes the whole request, or answers the exchange. */
static bool compose(struct exchange *exchange, struct buffer *request)
{
	buffer_puts(request, "{");
	json_add_number(request, "id", exchange->number = ++last_number);
	if (!exchange->api->translate(exchange, (struct json){ info.data, info.size }, request))
		return false;
	buffer_puts(request, "}");
	return request->size < CONNECTION_MAX_LINE ||
	       exchange_refuse(exchange, HTTP_TOO_LARGE, "too_large",
			       "snipd takes at most 64 MiB in a request");
}

static void dispatch(struct exchange *exchange)
{
	auto_buffer struct buffer request = { 0 };

	take_out(exchange);
	if (!exchange->api->translate) {
		exchange->api->finish(exchange,
				      (struct json){ snipd_status.data, snipd_status.size });
	} else if (compose(exchange, &request)) {
		connection_send(&snipd, request.data, request.size);
		exchange->running = true;
		TAILQ_INSERT_TAIL(&running, exchange, link);
		state.running++;
		return;
	}
	exchange->answered(exchange);
}

static bool has_room(void)
{
	return !small_paused && state.running < state.slots && snipd.out.size < MAX_UNSENT_BYTES &&
	       !holds_back();
}

/* True while what we know of snipd is too old to act on. */
static bool awaits_policy(void)
{
	if (questions_open)
		return true;
	if (now_us() < policy_expires_us)
		return false;

	int r = ask_for_policy();
	if (r < 0)
		disconnect_for(r);
	return true;
}

static void dispatch_waiting(void)
{
	if (TAILQ_EMPTY(&waiting) || awaits_policy())
		return;
	/* Runs wait on, since a snipd that restarts can still serve them. */
	if (daemon_draining) {
		turn_down_health_checks("snipd is stopping");
		return;
	}
	FOR_EACH_SAFE(exchange, &waiting, link) {
		if (exchange->api->translate && !has_room())
			break;
		if (large_paused && is_large(exchange))
			continue;
		if (stopping && !exchange->api->translate && !exchange->api->always)
			turn_down(exchange, "this gateway is stopping");
		else
			dispatch(exchange);
	}
}

/* While any request is held, snipd is asked again and again whether it is there. */
static int on_tick(UNUSED sd_event_source *source, UNUSED uint64_t now, UNUSED void *none)
{
	if ((!state.waiting && !state.running) || !awaits_policy() || !questions_open)
		return 0;
	if (holds_back())
		silent_since_us = now_us();

	uint64_t silent_us = now_us() - silent_since_us;
	if (silent_us >= stall_us) {
		state.daemon_up = false;
		disconnect("snipd has stopped answering: try again");
	} else if (silent_us >= POLICY_LIFE_US && outage_logged) {
		/* systemd takes connections for a snipd that is stopping, or has yet to start. */
		turn_down_health_checks("snipd does not answer");
	}
	return 0;
}

void queue_advance(void)
{
	if (draining)
		turn_down_all(&waiting, "this gateway is stopping: try again");
	dispatch_waiting();
	if (snipd_watch)
		sd_event_source_set_io_events(
			snipd_watch, holds_back() ? 0 : (uint32_t)connection_events(&snipd));
	if ((state.waiting || state.running) && sd_event_source_get_enabled(tick, NULL) == 0) {
		sd_event_source_set_time_relative(tick, TICK_US);
		sd_event_source_set_enabled(tick, SD_EVENT_ONESHOT);
	}
}

void queue_add(struct exchange *exchange)
{
	if (exchange->api->always)
		policy_expires_us = 0;
	if (!exchange->api->translate) {
		put_first(exchange);
		return;
	}
	TAILQ_INSERT_TAIL(&waiting, exchange, link);
	state.waiting++;
}

void queue_expire(struct exchange *exchange)
{
	exchange->overdue = true;
	if (!exchange->running)
		turn_down(exchange,
			  "the request waited too long for snipd, and has not run: try again");
}

void queue_abandon(struct exchange *exchange)
{
	char cancel[64];

	exchange->abandoned = true;
	if (!exchange->running) {
		queue_expire(exchange);
		return;
	}
	FORMAT(cancel, "{\"op\":\"cancel\",\"id\":%" PRIu64 "}", exchange->number);
	connection_send(&snipd, cancel, strlen(cancel));
}

static int on_pause_over(UNUSED sd_event_source *source, UNUSED uint64_t now, UNUSED void *none)
{
	small_paused = large_paused = false;
	return 0;
}

int queue_start(sd_event *loop, uint64_t stall_timeout_ms)
{
	stall_us = stall_timeout_ms * 1000;
	TRY(sd_event_add_time(loop, &tick, CLOCK_MONOTONIC, 0, 1000, on_tick, NULL));
	return sd_event_add_time(loop, &pause_timer, CLOCK_MONOTONIC, 0, 1000, on_pause_over, NULL);
}

void queue_fail_health_checks(void)
{
	stopping = true;
}

void queue_drain(void)
{
	draining = true;
}

struct queue_state queue_state(void)
{
	state.backed_up = holds_back();
	return state;
}

void queue_free(void)
{
	snipd_watch = sd_event_source_disable_unref(snipd_watch);
	pause_timer = sd_event_source_disable_unref(pause_timer);
	tick = sd_event_source_disable_unref(tick);
	connection_close(&snipd);
	buffer_free(&info);
	buffer_free(&snipd_status);
}
