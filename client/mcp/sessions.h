/*
 * Sessions belong to a user, who may run several of these servers. So each server puts a random
 * prefix of its own before the model's names, and closes what has that prefix as it exits. While
 * it lives it holds an abstract socket of that name, which tells the others whose are orphans.
 */
#pragma once

#include "base/json_read.h"

/* Appends the member `session` for the model's name, or says in `why_not` what is wrong with it. */
int sessions_add_name(struct buffer *request, struct json name, struct buffer *why_not);

/* The model's name without the prefix, should it have copied that. */
const char *sessions_short_name(const char *name);

/* Appends a message of snipd's in the tool's terms: the model's names, and `close_session`. */
void sessions_reword(struct buffer *out, const char *message);

/* Closes the sessions of servers that were killed, and blocks meanwhile. True if there were any. */
bool sessions_close_orphans(void);

/* Closes this server's too, unless it never named a session. */
void sessions_close_all(void);
