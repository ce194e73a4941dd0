/*
 * The library that checks HTTP's grammar and finds the end of a body. That is llhttp, or on a
 * distribution without it, its archived forerunner http-parser, whose type names both go by here.
 */
#pragma once

#include "base/util.h"

#ifdef WITH_LLHTTP
#include <llhttp.h>
typedef llhttp_t http_parser;
typedef llhttp_settings_t http_parser_settings;
#else
#include <http_parser.h>
#endif

struct parser {
	http_parser state; /* its `data` is for the callbacks */
	const http_parser_settings *callbacks;
};

void parser_start(struct parser *parser, bool is_request, const http_parser_settings *callbacks);

/* Takes at least one byte. Returns how many it used, or -EBADMSG with `fault` set. */
int parser_feed(struct parser *parser, const char *data, size_t size, const char **fault);

/* What a callback returns so that no later byte is used. */
int parser_stop(http_parser *state);

const char *parser_method(const struct parser *parser);
