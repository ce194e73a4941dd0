/*
 * Anyone who can reach the port gets this far, so everything is bounded: connections, bodies, and
 * the time for each phase of a request. libmicrohttpd's own log stays off, since it quotes URLs.
 */
#include "http/server.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include "base/units.h"
#include "http/metrics.h"
#include "http/queue.h"
#include "http/routes.h"

/* Closing on an unread body can cost the client our answer, so one this small is read first. */
#define DISCARDED_BYTES MIB
#define TIMER_ACCURACY_US 10000
#define REMINDER_US 100000
#define HEALTH_TIMEOUT_MS 10000
#define METRICS_TIMEOUT_MS 2000
/*
 * A full gateway still takes this many connections, so that a health check is not left in the
 * backlog. Each is for one request, which must come promptly and cannot be a run.
 */
#define SPARE_CONNECTIONS 64
#define SPARE_TIMEOUT_MS 2000
#define OWN_DESCRIPTORS 32

/* A client's connection, which carries one request at a time. */
struct client {
	struct exchange exchange; /* first, so that the queue's pointer is ours too */
	struct MHD_Connection *connection;
	int fd;
	sd_event_source *timer;
	sd_event_source *hangup;
	uint64_t deadline_us;
	bool queued, spare;
	const struct route *route;
	uint64_t received_us; /* when a request for a run was complete */
};

static struct server_options options;
static struct MHD_Daemon *server;
static sd_event_source *server_watch;
static size_t open_requests, places_left;
static bool stopping, draining;
static bool resumed; /* libmicrohttpd neither wakes us for that, nor counts it in its timeout */

static void watch(struct client *client)
{
	sd_event_source_set_time(client->timer, client->deadline_us);
	sd_event_source_set_enabled(client->timer, SD_EVENT_ONESHOT);
	sd_event_source_set_enabled(client->hangup, SD_EVENT_ONESHOT);
}

/* 0 is no limit. */
static void allow_time(struct client *client, uint64_t ms)
{
	client->deadline_us = ms ? now_us() + ms * 1000 : UINT64_MAX;
	watch(client);
}

static void wait_for_client(struct client *client)
{
	allow_time(client,
		   MIN(options.client_timeout_ms, client->spare ? SPARE_TIMEOUT_MS : UINT64_MAX));
}

static void seek_place(struct client *client)
{
	if (client->spare && places_left) {
		client->spare = false;
		places_left--;
	}
}

static int on_timer(UNUSED sd_event_source *source, uint64_t due_us, void *data)
{
	struct client *client = data;

	if (due_us < client->deadline_us) {
		shutdown(client->fd, SHUT_RD); /* makes a new edge, and discards nothing */
		watch(client);
	} else if (client->queued) {
		queue_expire(&client->exchange);
	} else {
		shutdown(client->fd, SHUT_RDWR);
	}
	return 0;
}

/*
 * libmicrohttpd does not watch a suspended connection. On any other it waits for an edge after a
 * short read, and so misses a hang-up that came with the last bytes, unless it is reminded.
 */
static int on_hangup(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		     void *data)
{
	struct client *client = data;
	uint64_t reminder_us = now_us() + REMINDER_US;

	if (client->queued && client->exchange.api->translate)
		queue_abandon(&client->exchange);
	else
		sd_event_source_set_time(client->timer, MIN(reminder_us, client->deadline_us));
	return 0;
}

static void on_answered(struct exchange *exchange)
{
	struct client *client = (struct client *)exchange;

	client->queued = false;
	wait_for_client(client);
	MHD_resume_connection(client->connection);
	resumed = true;
}

static enum MHD_Result wait_for_snipd(struct client *client)
{
	uint64_t timeout_ms = options.queue_timeout_ms;

	client->queued = true;
	if (client->exchange.api->translate)
		client->received_us = now_us();
	else if (client->exchange.api->always)
		timeout_ms = METRICS_TIMEOUT_MS;
	else if (!timeout_ms || timeout_ms > HEALTH_TIMEOUT_MS)
		timeout_ms = HEALTH_TIMEOUT_MS;
	allow_time(client, timeout_ms);
	MHD_suspend_connection(client->connection);
	client->exchange.answered = on_answered;
	queue_add(&client->exchange);
	return MHD_YES;
}

static enum MHD_Result respond(struct client *client)
{
	const struct exchange *exchange = &client->exchange;
	unsigned status = exchange->status;
	const struct {
		bool wanted;
		const char *name, *value;
	} headers[] = {
		{ true, "Content-Type", exchange->content_type ?: "application/json" },
		{ true, "X-Content-Type-Options", "nosniff" },
		{ stopping || client->spare, "Connection", "close" },
		{ status == MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Bearer" },
		{ status == MHD_HTTP_METHOD_NOT_ALLOWED, "Allow",
		  client->route ? client->route->method : "" },
		{ status == MHD_HTTP_SERVICE_UNAVAILABLE, "Retry-After", "1" },
	};
	struct MHD_Response *response = must(MHD_create_response_from_buffer(
		exchange->answer.size, exchange->answer.data, MHD_RESPMEM_PERSISTENT));

	for (size_t i = 0; i < COUNT(headers); i++)
		if (headers[i].wanted)
			MHD_add_response_header(response, headers[i].name, headers[i].value);
	enum MHD_Result result = MHD_queue_response(client->connection, status, response);
	MHD_destroy_response(response);
	return result;
}

/* Refuses a body that will be of this size, if it is too much. */
static void check_body(struct exchange *exchange, uint64_t size)
{
	if (exchange->status || size == 0)
		return;
	if (!exchange->api || !exchange->api->translate)
		exchange_refuse(exchange, MHD_HTTP_BAD_REQUEST, "bad_request",
				"this route takes no body");
	else if (size > options.max_body_bytes)
		exchange_refuse(exchange, HTTP_TOO_LARGE, "too_large", "the body may be at most %s",
				size_text(options.max_body_bytes).text);
	else if (buffer_total() + size - exchange->body.size > QUEUE_MEMORY_BUDGET)
		exchange_refuse(exchange, exchange->api->retry, "busy",
				"the gateway holds too many large requests: try again");
}

static enum MHD_Result take_headers(struct client *client, const char *method, const char *path)
{
	struct exchange *exchange = &client->exchange;
	const char *length = MHD_lookup_connection_value(client->connection, MHD_HEADER_KIND,
							 MHD_HTTP_HEADER_CONTENT_LENGTH);
	uint64_t declared = length ? strtoull(length, NULL, 10) : 0;

	open_requests++;
	client->route =
		route_admit(exchange, client->connection, method, path, options.needs_token);
	check_body(exchange, declared);
	seek_place(client);
	if (client->spare && !exchange->status && exchange->api && exchange->api->translate)
		exchange_refuse(exchange, exchange->api->retry, "busy",
				"the gateway holds too many connections: try again");
	if (!exchange->status)
		wait_for_client(client);
	return exchange->status && declared > DISCARDED_BYTES ? respond(client) : MHD_YES;
}

/* No answer can be sent in the middle of a body, so the rest of a refused one is dropped. */
static void take_body(struct exchange *exchange, const char *data, size_t size)
{
	check_body(exchange, exchange->body.size + size);
	if (exchange->status)
		buffer_free(&exchange->body);
	else
		buffer_add(&exchange->body, data, size);
}

/* Called for the headers, for each piece of the body, at its end, and after each resumption. */
static enum MHD_Result on_request(UNUSED void *none, struct MHD_Connection *connection,
				  const char *path, const char *method, UNUSED const char *version,
				  const char *data, size_t *size, void **request)
{
	struct client *client = *request;

	if (!client) {
		client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
				 ->socket_context;
		if (!client->hangup)
			return MHD_NO;
		*request = client;
		return take_headers(client, method, path);
	}
	if (*size) {
		take_body(&client->exchange, data, *size);
		*size = 0;
		return MHD_YES;
	}
	if (!client->exchange.status && route_begin(client->route, &client->exchange))
		return wait_for_snipd(client);
	return respond(client);
}

static void on_completed(UNUSED void *none, UNUSED struct MHD_Connection *connection,
			 void **request, UNUSED enum MHD_RequestTerminationCode how)
{
	struct client *client = *request;

	if (!client)
		return;

	struct exchange *exchange = &client->exchange;
	metrics_count_answer(client->route ? client->route->path : "other",
			     exchange->status ?: STATUS_CLIENT_LEFT,
			     client->received_us ? now_us() - client->received_us : 0);
	buffer_free(&exchange->body);
	buffer_free(&exchange->notes);
	buffer_free(&exchange->answer);
	*exchange = (struct exchange){ 0 };
	client->received_us = 0;
	*request = NULL;
	open_requests--;
	wait_for_client(client);
}

static void on_connection(UNUSED void *none, struct MHD_Connection *connection, void **context,
			  enum MHD_ConnectionNotificationCode change)
{
	struct client *client = *context;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		sd_event_source_disable_unref(client->timer);
		sd_event_source_disable_unref(client->hangup);
		places_left += !client->spare;
		free(client);
		return;
	}

	sd_event *loop = sd_event_source_get_event(server_watch);
	*context = client = must(calloc(1, sizeof(*client)));
	client->connection = connection;
	client->spare = true;
	seek_place(client);
	client->fd =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	if (sd_event_add_time(loop, &client->timer, CLOCK_MONOTONIC, UINT64_MAX, TIMER_ACCURACY_US,
			      on_timer, client) < 0 ||
	    sd_event_add_io(loop, &client->hangup, client->fd, EPOLLRDHUP, on_hangup, client) < 0)
		shutdown(client->fd, SHUT_RDWR);
	else
		wait_for_client(client);
}

/* It only wakes the loop, which then calls server_run(). */
static int on_activity(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
		       UNUSED void *none)
{
	return 0;
}

int server_start(sd_event *loop, int listener, const struct server_options *given)
{
	struct rlimit files;

	TRY_SYS(getrlimit(RLIMIT_NOFILE, &files));
	if (files.rlim_cur <= OWN_DESCRIPTORS + SPARE_CONNECTIONS)
		return -EMFILE;
	places_left =
		MIN(files.rlim_cur - OWN_DESCRIPTORS - SPARE_CONNECTIONS, SERVER_MAX_CONNECTIONS);
	options = *given;
	server = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
				  on_request, NULL, MHD_OPTION_LISTEN_SOCKET, listener,
				  MHD_OPTION_CONNECTION_LIMIT,
				  (unsigned)places_left + SPARE_CONNECTIONS,
				  MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
				  MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END);
	if (!server)
		return or_errno(-1);
	return sd_event_add_io(loop, &server_watch,
			       MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
			       EPOLLIN, on_activity, NULL);
}

void server_run(void)
{
	resumed = false;
	MHD_run(server);
}

uint64_t server_wait_us(void)
{
	MHD_UNSIGNED_LONG_LONG ms;

	if (resumed)
		return 0;
	return MHD_get_timeout(server, &ms) == MHD_YES ? ms * 1000 : UINT64_MAX;
}

void server_send_clients_away(void)
{
	stopping = true;
}

void server_drain(void)
{
	/* Some versions would hand out the closed descriptor a second time. */
	auto_close UNUSED int listener = draining ? -1 : MHD_quiesce_daemon(server);

	draining = true;
}

bool server_drained(void)
{
	return draining && open_requests == 0;
}

void server_free(void)
{
	server_watch = sd_event_source_disable_unref(server_watch);
	MHD_stop_daemon(server);
}
