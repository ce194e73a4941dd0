/* Reads the fields of replies. A field that is missing or of another type reads as empty. */
#pragma once

#include "base/json_read.h"

#define FOR_EACH_ITEM(item, container)                                                             \
	for (struct json item##_all = (container), item = { 0 };                                   \
	     json_next(item##_all, NULL, &item);)

/* A name, a path or a one-line message, cut if it is longer. */
struct label {
	char text[2048];
};

/* A string's text, any other value's JSON, or an array's items with spaces between. */
struct label label_of(struct json value);
struct label reply_label(struct json object, const char *name);

uint64_t reply_number(struct json object, const char *name);

/* The element of an array of objects that has this `name`. */
struct json reply_named(struct json array, const char *name);

/* True if an array holds `text`, in any letter case. */
bool reply_lists(struct json array, const char *text);

/* The entry of `info` for a name, an alias or an extension such as ".py". */
struct json info_language(struct json info, const char *name);
struct json info_tier(struct json info, const char *name);

/*
 * Whether a session's call may have `recover` though nobody asked for it. A draft refuses the
 * field, and so does a daemon that is too old to list `checkpoints`. `tier` is "" for the
 * language's own.
 */
bool info_can_recover(struct json info, const char *language, const char *tier, bool workspace);
