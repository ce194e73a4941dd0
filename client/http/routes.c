/* A path may hold a token, so no answer here repeats it. */
#include "http/routes.h"

#include <strings.h>

#include "http/apis.h"
#include "http/metrics.h"
#include "http/tokens.h"
#include "lib/prometheus.h"

#define TOKEN_PREFIX "/t/"
#define BEARER "Bearer "
#define MAX_FIELDS 64

static void answer_health(struct exchange *exchange, UNUSED struct json none)
{
	buffer_puts(exchange_begin(exchange, MHD_HTTP_OK), "\"status\":\"ok\"}\n");
}

static void answer_ping(struct exchange *exchange, UNUSED struct json none)
{
	exchange->status = MHD_HTTP_OK;
	buffer_puts(&exchange->answer, "\"pong\"");
}

static void answer_metrics(struct exchange *exchange, struct json status)
{
	exchange->status = MHD_HTTP_OK;
	exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
	metrics_write(&exchange->answer);
	if (status.text)
		prometheus_status(&exchange->answer, status);
}

static const struct api health = { .finish = answer_health, .retry = MHD_HTTP_SERVICE_UNAVAILABLE };
static const struct api ping = { .finish = answer_ping, .retry = MHD_HTTP_SERVICE_UNAVAILABLE };
static const struct api metrics = { .finish = answer_metrics, .always = true };

static const struct route routes[] = {
	{ "POST", "/v1/exec", .api = &exec_api },
	{ "POST", "/run_code", .api = &run_code_api },
	{ "POST", "/run_jupyter", .api = &run_jupyter_api },
	{ "GET", "/v1/ping", .api = &ping },
	{ "GET", "/healthz", .api = &health, .open = true },
	{ "GET", "/metrics", .api = &metrics },
};

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name) ?: "";
}

/* A token may hold slashes, so the route is matched from the end. */
static const struct route *find_route(const char *path, size_t *token_size)
{
	size_t length = strlen(path), prefix = strlen(TOKEN_PREFIX);

	for (const struct route *route = routes; route < routes + COUNT(routes); route++) {
		size_t own = strlen(route->path);

		if (same(path, route->path))
			return route;
		if (starts_with(path, TOKEN_PREFIX) && length > prefix + own &&
		    same(path + length - own, route->path)) {
			*token_size = length - own - prefix;
			return route;
		}
	}
	return NULL;
}

static bool bears_token(struct MHD_Connection *connection)
{
	const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							MHD_HTTP_HEADER_AUTHORIZATION);

	if (!value || strncasecmp(value, BEARER, strlen(BEARER)) != 0)
		return false;
	value += strlen(BEARER);
	value += strspn(value, " ");
	return tokens_admit(value, strcspn(value, " \t"));
}

/* We serve no page, so whatever a page sends is from another origin. */
static bool sent_by_a_page(struct MHD_Connection *connection)
{
	const char *site = header(connection, "Sec-Fetch-Site");

	return *header(connection, MHD_HTTP_HEADER_ORIGIN) || (*site && !same(site, "none"));
}

const struct route *route_admit(struct exchange *exchange, struct MHD_Connection *connection,
				const char *method, const char *path, bool needs_token)
{
	size_t token_size = 0;
	const struct route *route = find_route(path, &token_size);

	if (sent_by_a_page(connection))
		exchange_refuse(exchange, MHD_HTTP_FORBIDDEN, "forbidden",
				"requests from web pages are refused");
	else if (!route)
		exchange_refuse(exchange, MHD_HTTP_NOT_FOUND, "bad_request",
				"no such route: there are POST /v1/exec, POST /run_code, "
				"POST /run_jupyter, GET /v1/ping, GET /healthz and GET /metrics");
	else if (needs_token && !route->open && !bears_token(connection) &&
		 !(token_size && tokens_admit(path + strlen(TOKEN_PREFIX), token_size)))
		exchange_refuse(
			exchange, MHD_HTTP_UNAUTHORIZED, "forbidden",
			"the token is missing or wrong: send 'Authorization: Bearer TOKEN', "
			"or start the path with /t/TOKEN");
	else if (!same(same(method, "HEAD") ? "GET" : method, route->method))
		exchange_refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "bad_request", "%s takes %s",
				route->path, route->method);
	else
		exchange->api = route->api;
	return route;
}

static bool parse_body(struct exchange *exchange)
{
	const struct buffer *body = &exchange->body;
	size_t mark = body->size && starts_with(body->data, "\uFEFF") ? strlen("\uFEFF") : 0;
	unsigned status = exchange->api->bad_body;
	struct json_fault fault;
	size_t count = 0;

	if (json_parse(mark ? body->data + mark : body->data, body->size - mark, &exchange->fields,
		       &fault) < 0)
		return exchange_refuse(exchange, status, "bad_request",
				       "the body is not JSON: %s, at byte %zu", fault.why,
				       fault.offset + mark);
	for (struct json value = { 0 };
	     count <= MAX_FIELDS && json_next(exchange->fields, NULL, &value);)
		count++;
	if (json_type(exchange->fields) != JSON_OBJECT || count > MAX_FIELDS)
		return exchange_refuse(exchange, status, "bad_request",
				       "the body must be a JSON object of at most %d fields",
				       MAX_FIELDS);
	return true;
}

bool route_begin(const struct route *route, struct exchange *exchange)
{
	auto_buffer struct buffer trial = { 0 };

	return !route->api->translate ||
	       (parse_body(exchange) &&
		route->api->translate(exchange, (struct json){ 0 }, &trial));
}
