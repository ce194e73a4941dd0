#include "proxy/hop.h"

#include <strings.h>

#include "proxy/rules.h"

#define HTTP_PORT 80

/* These concern one connection only, or are written afresh. */
static const char *const dropped_fields[] = {
	"Connection", "Host",    "HTTP2-Settings",      "Keep-Alive",
	"TE",         "Upgrade", "Proxy-Authorization", "Proxy-Connection",
};

static int fail(struct hop *hop, const char *fault)
{
	if (!hop->fault)
		hop->fault = fault;
	return -EBADMSG;
}

static int end_field(struct hop *hop)
{
	bool passes = true;

	if (!hop->in_value)
		return 0;
	/* The library lets "Host : x" through, which a server might read as Host. */
	if (!hop->name.size || strchr(hop->name.data, ' '))
		return fail(hop, "invalid character in header");
	for (size_t i = 0; i < COUNT(dropped_fields); i++)
		passes &= strcasecmp(hop->name.data, dropped_fields[i]) != 0;
	if (passes)
		buffer_printf(&hop->fields, "%s: %s\r\n", hop->name.data, hop->value.data);
	buffer_free(&hop->name);
	buffer_free(&hop->value);
	hop->in_value = false;
	return 0;
}

static int on_subject(http_parser *parser, const char *data, size_t size)
{
	buffer_add(&((struct hop *)parser->data)->subject, data, size);
	return 0;
}

static int on_name(http_parser *parser, const char *data, size_t size)
{
	struct hop *hop = parser->data;

	TRY(end_field(hop));
	buffer_add(&hop->name, data, size);
	return 0;
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
	struct hop *hop = parser->data;

	/* The library does not look at every byte of a value. */
	if (memchr(data, '\0', size))
		return fail(hop, "invalid character in header");
	hop->in_value = true;
	buffer_add(&hop->value, data, size);
	return 0;
}

static int on_head_end(http_parser *parser)
{
	TRY(end_field(parser->data));
	http_parser_pause(parser, true);
	return 0;
}

static int on_end(http_parser *parser)
{
	((struct hop *)parser->data)->ended = true;
	http_parser_pause(parser, true);
	return 0;
}

static const http_parser_settings for_head = { .on_url = on_subject,
					       .on_status = on_subject,
					       .on_header_field = on_name,
					       .on_header_value = on_value,
					       .on_headers_complete = on_head_end };
static const http_parser_settings for_body = { .on_message_complete = on_end };

static int parse(struct hop *hop, const http_parser_settings *part, const char *data, size_t size)
{
	/* The library takes no bytes for the end of the stream. */
	size_t used = size ? http_parser_execute(&hop->parser, part, data, size) : 0;
	enum http_errno error = HTTP_PARSER_ERRNO(&hop->parser);

	if (error != HPE_OK && error != HPE_PAUSED)
		return fail(hop, http_errno_description(error));
	return (int)used;
}

void hop_start(struct hop *hop, enum http_parser_type type)
{
	http_parser_init(&hop->parser, type);
	hop->parser.data = hop;
}

void hop_free(struct hop *hop)
{
	buffer_free(&hop->subject);
	buffer_free(&hop->fields);
	buffer_free(&hop->name);
	buffer_free(&hop->value);
	*hop = (struct hop){ 0 };
}

int hop_read_head(struct hop *hop, const char *data, size_t size)
{
	int used = parse(hop, &for_head, data, MIN(size, MAX_HEAD_BYTES - hop->head_bytes));

	TRY(used);
	hop->head_bytes += (size_t)used;
	if (HTTP_PARSER_ERRNO(&hop->parser) != HPE_PAUSED)
		return hop->head_bytes < MAX_HEAD_BYTES ? used
							: fail(hop, "its head is over 64 KiB");
	/* The pause comes just before the last line feed, at which the body's framing is settled.
	 */
	http_parser_pause(&hop->parser, false);
	TRY(parse(hop, &for_body, data + used, 1));
	hop->head_ended = true;
	return used + 1;
}

int hop_read_body(struct hop *hop, const char *data, size_t size)
{
	return hop->ended ? 0 : parse(hop, &for_body, data, size);
}

bool hop_is_connect(const struct hop *request)
{
	return request->parser.method == HTTP_CONNECT;
}

bool hop_is_interim(const struct hop *response)
{
	return response->parser.status_code / 100 == 1;
}

/* Each connection carries one request, so a later one can never reach an earlier one's host. */
static void put_fields(const struct hop *hop, bool closes, struct buffer *out)
{
	buffer_add(out, hop->fields.data, hop->fields.size);
	buffer_puts(out, closes ? "Connection: close\r\n\r\n" : "\r\n");
}

/* A new string, empty if the URL lacks that part. */
static char *url_part(const char *url, const struct http_parser_url *parts,
		      enum http_parser_url_fields field)
{
	return must(strndup(url + parts->field_data[field].off, parts->field_data[field].len));
}

int hop_pass_request(struct hop *request, struct host *target, struct buffer *out)
{
	const char *url = request->subject.data;
	bool is_connect = hop_is_connect(request);
	struct http_parser_url parts = { 0 };

	if (request->parser.http_major != 1)
		return fail(request, "the proxy speaks HTTP/1.0 and HTTP/1.1");
	if (!is_connect && strncasecmp(url, "http://", strlen("http://")) != 0)
		return fail(request, "a proxy needs a whole http:// URL, or CONNECT for https");
	if (http_parser_parse_url(url, request->subject.size, is_connect, &parts) != 0)
		return fail(request, is_connect ? "CONNECT needs host:port" : "invalid URL");
	auto_free char *host = url_part(url, &parts, UF_HOST);
	if (!rules_parse_target(host, parts.field_set & 1 << UF_PORT ? parts.port : HTTP_PORT,
				target))
		return fail(request, "invalid host or port");
	if (is_connect)
		return 0;

	/* The server is told the host that was checked, whatever the request's own Host says. */
	struct host_text checked = rules_host_text(target);
	if (target->port == HTTP_PORT)
		*strrchr(checked.text, ':') = '\0';
	const char *path = url + parts.field_data[UF_HOST].off;
	path += strcspn(path, "/?#");
	buffer_printf(out, "%s %s%.*s HTTP/1.%u\r\nHost: %s\r\n",
		      http_method_str(request->parser.method), *path == '/' ? "" : "/",
		      (int)strcspn(path, "#"), path, request->parser.http_minor, checked.text);
	put_fields(request, true, out);
	buffer_free(&request->subject);
	buffer_free(&request->fields);
	return 0;
}

void hop_pass_response(const struct hop *response, struct buffer *out)
{
	buffer_printf(out, "HTTP/%u.%u %03u %s\r\n", response->parser.http_major,
		      response->parser.http_minor, response->parser.status_code,
		      response->subject.size ? response->subject.data : "");
	put_fields(response, !hop_is_interim(response), out);
}
