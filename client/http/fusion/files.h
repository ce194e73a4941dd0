/* `files` and `fetch_files`. They hold paths as a program would open them; snipd takes plain ones.
 */
#pragma once

#include "http/fusion/body.h"

/*
 * These leave snipd's `files` and `fetch` open, so that a route can add an entry of its own. They
 * return false once they have refused the request.
 */
bool files_open_sent(struct exchange *exchange, struct buffer *request, const struct body *body);
bool files_open_fetch(struct exchange *exchange, struct buffer *request, const struct body *body);

/* Adds the answer's `files`, under the names that were asked for. False if some did not fit. */
bool files_add_fetched(struct exchange *exchange, struct json fetched);
