/* Turns what was typed into a request, and puts it to the daemon. Each of these dies on failure. */
#pragma once

#include "lib/connection.h"
#include "lib/project.h"

/* Opens a file to read, or gives a copy of stdin for "-" and NULL. */
int source_open(const char *path);

/* Reads such a file whole, if it has at most `most` bytes. */
void source_read(const char *path, size_t most, struct buffer *data);

/* The same for one that must be UTF-8, or text as Windows saves it. */
void source_read_text(const char *path, struct buffer *text);

/* The end of a file's name, such as ".py", which the daemon takes for a language. Or NULL. */
const char *source_extension(const char *path);

/* Drops a leading byte-order mark. */
void source_drop_mark(struct buffer *text);

/* Adds a member to an open object, unless `text` is NULL. `text` must be UTF-8. */
void request_add_text(struct buffer *request, const char *key, const char *text);

/* Adds the fields that flags stand for, other than `id`, `code` and those of stdin and streams. */
void request_add_flags(struct buffer *request, const struct options *options,
		       const struct project *project);

/* Adds `env`: `own`, and what the project's toolchains need unless that is among them. */
void request_add_variables(struct buffer *request, const struct project *project,
			   const char *language, const char *tier, const struct words *own);

/* Dies with an explanation if `result`, from a connection's function, is an error. */
int request_check(int result);

/* Dies with its message if `reply` is an error. */
void request_check_reply(struct json reply);

/* Asks on a connection of its own. The reply is held in `store`, and may be an error. */
struct json request_ask(const char *request, struct buffer *store);

/* The reply to `info`, which is no error. */
struct json request_info(struct buffer *store);

/* The entry of `info` for a tier that the caller must hold: `name`, or if that is NULL, pure. */
struct json request_tier(struct json info, const char *name);

/* A --fetch pattern as it is sent. */
const char *request_pattern(const char *typed);
