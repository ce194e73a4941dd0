#include "proxy/hop.h"

#include <search.h>
#include <strings.h>

#include "proxy/rules.h"

#define HTTP_PORT 80
#define DIGITS "0123456789"
#define HOST_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"
#define USER_CHARACTERS HOST_CHARACTERS "~!$&'()*+,;=:%"

/* These concern one connection only, or are written afresh. */
static const char *const dropped_fields[] = {
	"Connection", "Host",    "HTTP2-Settings",      "Keep-Alive",
	"TE",         "Upgrade", "Proxy-Authorization", "Proxy-Connection",
};

/* The body passes as it is, so without these the next hop would take it for another message. */
static const char *const framing_fields[] = { "Content-Length", "Transfer-Encoding" };

static int fail(struct hop *hop, const char *fault)
{
	if (!hop->fault)
		hop->fault = fault;
	return -EBADMSG;
}

static int compare_names(const void *a, const void *b)
{
	return strcasecmp(a, b);
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
	while (count && compare_names(name, names[count - 1]) != 0)
		count--;
	return count > 0;
}

static void end_field(struct hop *hop)
{
	if (!hop->in_value)
		return;
	if (compare_names(hop->name.data, "Connection") == 0)
		buffer_printf(&hop->options, "%s,", hop->value.data);
	if (!is_among(hop->name.data, dropped_fields, COUNT(dropped_fields)))
		buffer_printf(&hop->fields, "%s: %s\r\n", hop->name.data, hop->value.data);
	buffer_free(&hop->name);
	buffer_free(&hop->value);
	hop->in_value = false;
}

/* A field that Connection names, before or after it, is for this hop alone. */
static void drop_named_fields(struct hop *hop)
{
	struct buffer kept = { 0 };
	void *named = NULL;

	for (char *rest = hop->options.data, *name; (name = strsep(&rest, ", \t"));)
		if (!is_among(name, framing_fields, COUNT(framing_fields)))
			must(tsearch(name, &named, compare_names));
	for (char *rest = hop->fields.data, *name; (name = strsep(&rest, ":")) && rest;) {
		const char *value = strsep(&rest, "\n");

		if (!tfind(name, &named, compare_names))
			buffer_printf(&kept, "%s:%s\n", name, value);
	}
	tdestroy(named, free_nothing);
	buffer_free(&hop->options);
	buffer_free(&hop->fields);
	hop->fields = kept;
}

static int on_subject(http_parser *state, const char *data, size_t size)
{
	buffer_add(&((struct hop *)state->data)->subject, data, size);
	return 0;
}

/* A trailer's fields come here too, but they pass with the body. */
static int on_name(http_parser *state, const char *data, size_t size)
{
	struct hop *hop = state->data;

	end_field(hop);
	if (!hop->head_ended)
		buffer_add(&hop->name, data, size);
	return 0;
}

static int on_value(http_parser *state, const char *data, size_t size)
{
	struct hop *hop = state->data;

	hop->in_value = !hop->head_ended;
	if (hop->in_value)
		buffer_add(&hop->value, data, size);
	return 0;
}

static int on_head_end(http_parser *state)
{
	struct hop *hop = state->data;

	end_field(hop);
	drop_named_fields(hop);
	hop->head_ended = true;
	return 0;
}

static int on_end(http_parser *state)
{
	((struct hop *)state->data)->ended = true;
	return parser_stop(state);
}

static const http_parser_settings callbacks = { .on_url = on_subject,
						.on_status = on_subject,
						.on_header_field = on_name,
						.on_header_value = on_value,
						.on_headers_complete = on_head_end,
						.on_message_complete = on_end };

void hop_start(struct hop *hop, enum hop_kind kind)
{
	hop->tidy.is_request = kind == HOP_REQUEST;
	parser_start(&hop->parser, hop->tidy.is_request, &callbacks);
	hop->parser.state.data = hop;
}

void hop_free(struct hop *hop)
{
	buffer_free(&hop->subject);
	buffer_free(&hop->fields);
	buffer_free(&hop->options);
	buffer_free(&hop->name);
	buffer_free(&hop->value);
	*hop = (struct hop){ 0 };
}

static int parse(struct hop *hop, const char *data, size_t size)
{
	return size && !hop->ended ? parser_feed(&hop->parser, data, size, &hop->fault) : 0;
}

int hop_read_head(struct hop *hop, const char *data, size_t size)
{
	auto_buffer struct buffer tidied = { 0 };
	const char *fault = NULL;
	size_t used = 0;

	while (used < size && hop->tidy.place != TIDY_ENDED && !fault) {
		size_t before = tidied.size;

		if (!tidy_add(&hop->tidy, data[used++], &tidied))
			fault = "invalid character in header";
		/* A byte that is escaped takes the room of its escape. */
		hop->head_bytes += hop->tidy.place == TIDY_FIRST_LINE && tidied.size > before
					   ? tidied.size - before
					   : 1;
		if (hop->head_bytes >= MAX_HEAD_BYTES && hop->tidy.place != TIDY_ENDED)
			fault = "its head is over 64 KiB";
	}
	/* What the parser objects to came earlier. */
	int r = parse(hop, tidied.data, tidied.size);
	if (hop->head_ended != (hop->tidy.place == TIDY_ENDED) && !fault)
		fault = "its head is not HTTP/1";
	hop->head_ended &= r >= 0 && !fault;
	return r < 0 || fault ? fail(hop, fault) : (int)used;
}

int hop_read_body(struct hop *hop, const char *data, size_t size)
{
	return parse(hop, data, size);
}

bool hop_is_head(const struct hop *request)
{
	return request->parser.state.method == HTTP_HEAD;
}

bool hop_is_connect(const struct hop *request)
{
	return request->parser.state.method == HTTP_CONNECT;
}

bool hop_is_interim(const struct hop *response)
{
	return response->parser.state.status_code / 100 == 1;
}

/* Each connection carries one request, so a later one can never reach an earlier one's host. */
static void put_fields(const struct hop *hop, bool closes, struct buffer *out)
{
	buffer_add(out, hop->fields.data, hop->fields.size);
	buffer_puts(out, closes ? "Connection: close\r\n\r\n" : "\r\n");
}

/* Reads [USER@]HOST[:PORT]. CONNECT takes no user and needs the port. */
static int find_target(struct hop *request, char *authority, struct host *target)
{
	bool is_connect = hop_is_connect(request);
	const char *malformed = is_connect ? "CONNECT needs host:port" : "invalid URL";
	char *host = authority + strspn(authority, USER_CHARACTERS);
	unsigned long port = HTTP_PORT;

	host = *host == '@' && !is_connect ? host + 1 : authority;
	bool bracketed = *host == '[';
	host += bracketed;
	char *end = host + strspn(host, bracketed ? DIGITS "abcdefABCDEF.:" : HOST_CHARACTERS);
	if (end == host || (bracketed && *end != ']'))
		return fail(request, malformed);

	char *rest = end + bracketed;
	if (*rest == ':' && strspn(rest + 1, DIGITS))
		port = strtoul(rest + 1, &rest, 10);
	else if (is_connect)
		return fail(request, malformed);
	if (*rest || port > UINT16_MAX)
		return fail(request, malformed);
	*end = '\0';
	return rules_parse_target(host, (uint16_t)port, target)
		       ? 0
		       : fail(request, "invalid host or port");
}

int hop_pass_request(struct hop *request, struct host *target, struct buffer *out)
{
	const char *url = request->subject.data;
	bool is_connect = hop_is_connect(request);

	if (request->parser.state.http_major != 1)
		return fail(request, "the proxy speaks HTTP/1.0 and HTTP/1.1");
	if (!is_connect && strncasecmp(url, "http://", strlen("http://")) != 0)
		return fail(request, "a proxy needs a whole http:// URL, or CONNECT for https");
	url += is_connect ? 0 : strlen("http://");
	const char *path = url + strcspn(url, is_connect ? "" : "/?#");
	auto_free char *authority = must(strndup(url, (size_t)(path - url)));
	TRY(find_target(request, authority, target));
	if (is_connect)
		return 0;

	/* The server is told the host that was checked, whatever the request's own Host says. */
	struct host_text checked = rules_host_text(target);
	if (target->port == HTTP_PORT)
		*strrchr(checked.text, ':') = '\0';
	buffer_printf(out, "%s %s%.*s HTTP/1.%u\r\nHost: %s\r\n", parser_method(&request->parser),
		      *path == '/' ? "" : "/", (int)strcspn(path, "#"), path,
		      request->parser.state.http_minor, checked.text);
	put_fields(request, true, out);
	buffer_free(&request->subject);
	buffer_free(&request->fields);
	return 0;
}

void hop_pass_response(const struct hop *response, struct buffer *out)
{
	buffer_printf(out, "HTTP/%u.%u %03u %s\r\n", response->parser.state.http_major,
		      response->parser.state.http_minor, response->parser.state.status_code,
		      response->subject.size ? response->subject.data : "");
	put_fields(response, !hop_is_interim(response), out);
}
