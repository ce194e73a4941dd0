#include "proxy/parser.h"

#ifdef WITH_LLHTTP

void parser_start(struct parser *parser, bool is_request, const http_parser_settings *callbacks)
{
	llhttp_init(&parser->state, is_request ? HTTP_REQUEST : HTTP_RESPONSE, callbacks);
}

int parser_feed(struct parser *parser, const char *data, size_t size, const char **fault)
{
	switch (llhttp_execute(&parser->state, data, size)) {
	case HPE_OK:
		return (int)size;
	case HPE_PAUSED:
		return (int)(llhttp_get_error_pos(&parser->state) - data);
	case HPE_INVALID_METHOD:
		*fault = "invalid HTTP method";
		break;
	case HPE_INVALID_CONTENT_LENGTH:
	case HPE_INVALID_TRANSFER_ENCODING:
	case HPE_UNEXPECTED_CONTENT_LENGTH:
		*fault = "a body needs one valid content-length, or else a chunked "
			 "transfer-encoding";
		break;
	default:
		*fault = llhttp_get_error_reason(&parser->state);
	}
	return -EBADMSG;
}

int parser_stop(http_parser *state UNUSED)
{
	return HPE_PAUSED;
}

const char *parser_method(const struct parser *parser)
{
	return llhttp_method_name(parser->state.method);
}

#else

void parser_start(struct parser *parser, bool is_request, const http_parser_settings *callbacks)
{
	http_parser_init(&parser->state, is_request ? HTTP_REQUEST : HTTP_RESPONSE);
	parser->callbacks = callbacks;
}

int parser_feed(struct parser *parser, const char *data, size_t size, const char **fault)
{
	size_t used = http_parser_execute(&parser->state, parser->callbacks, data, size);
	enum http_errno error = HTTP_PARSER_ERRNO(&parser->state);

	if (error == HPE_OK || error == HPE_PAUSED)
		return (int)used;
	*fault = http_errno_description(error);
	return -EBADMSG;
}

int parser_stop(http_parser *state)
{
	http_parser_pause(state, true);
	return 0;
}

const char *parser_method(const struct parser *parser)
{
	return http_method_str(parser->state.method);
}

#endif
