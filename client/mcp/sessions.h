/*
 * Sessions belong to a user, who may run several of these servers. So each server puts a random
 * prefix of its own before the model's names, and closes what has that prefix as it exits.
 */
#pragma once

#include "base/json_read.h"

/* Appends the member `session` for the model's name, or says in `why_not` what is wrong with it. */
int sessions_add_name(struct buffer *request, struct json name, struct buffer *why_not);

/* It blocks until snipd has closed them, unless no session was ever named. */
void sessions_close_all(void);
