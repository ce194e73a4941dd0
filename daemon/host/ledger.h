/*
 * The names of the open sessions, in a file beside the socket. It lets the next daemon say that a
 * session was lost, rather than open a new one unnoticed. Only root can have written it.
 */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

/* Calls `found` for each session in the file. Until this is called, nothing is written. */
int ledger_open(const char *socket_path, void (*found)(uid_t uid, const char *name));

void ledger_add(struct buffer *names, uid_t uid, const char *name);

/* Replaces the file. With no names, removes it. */
int ledger_write(const struct buffer *names);
