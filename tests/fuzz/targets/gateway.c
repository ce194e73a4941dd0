/*
 * A request to the gateway: a line each for the method, the path, and the Authorization header,
 * and then the body. Nothing reaches snipd without the token, or with a field that the gateway
 * bars.
 */
#include "../snipd.h"

#include "http/metrics.h"
#include "http/routes.h"
#include "http/tokens.h"

#define TOKEN "a-token/of+16chars"

const char *MHD_lookup_connection_value(struct MHD_Connection *connection,
					enum MHD_ValueKind kind UNUSED, const char *key)
{
	return same(key, MHD_HTTP_HEADER_AUTHORIZATION) ? (const char *)connection : NULL;
}

bool tokens_admit(const char *given, size_t size)
{
	return size == strlen(TOKEN) && memcmp(given, TOKEN, size) == 0;
}

void metrics_write(struct buffer *out UNUSED)
{
}

static void pass_on(struct exchange *exchange)
{
	static const char *const barred[] = { "workspace", "session", "stream", "stdin_open",
					      "op" };
	auto_buffer struct buffer request = { 0 }, result = { 0 };

	buffer_puts(&request, "{\"id\":1");
	if (exchange->api->translate(exchange, snipd_info(), &request)) {
		buffer_puts(&request, "}");
		struct json sent = assert_object(request.data, request.size);
		for (size_t i = 0; i < COUNT(barred); i++)
			assert(!json_get(sent, barred[i]).text);
		snipd_result(sent, &result);
		exchange->api->finish(exchange, assert_object(result.data, result.size));
	}
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	struct exchange exchange = { 0 };

	buffer_add(&exchange.body, data, size);
	auto_free char *method = take_first_line(&exchange.body);
	auto_free char *path = take_first_line(&exchange.body);
	auto_free char *authorization = take_first_line(&exchange.body);
	const struct route *route =
		route_admit(&exchange, (struct MHD_Connection *)authorization, method, path, true);

	if (!exchange.status && route_begin(route, &exchange) && exchange.api->translate) {
		assert(strstr(path, TOKEN) || strstr(authorization, TOKEN));
		pass_on(&exchange);
	}
	if (exchange.answer.size)
		assert_object(exchange.answer.data, exchange.answer.size - 1);
	buffer_free(&exchange.body);
	buffer_free(&exchange.notes);
	buffer_free(&exchange.answer);
	return 0;
}
