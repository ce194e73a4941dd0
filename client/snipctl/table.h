/* Asks the daemon one question, and lays its answer out for a person. */
#pragma once

#include "lib/options.h"
#include "lib/reply.h"

struct column {
	const char *title, *field;
	struct label (*show)(struct json row); /* if the field alone is not the cell */
};

/* `columns` ends with one that has no title. Adds nothing if there are no rows. */
void table_add(struct buffer *out, const char *heading, const struct column *columns,
	       struct json rows);

/* A field in milliseconds, as a person would say it. */
struct label table_elapsed(struct json object, const char *name);

/* The name of the row's `uid`, or that number. */
struct label table_user(struct json row);

/* Prints the reply as JSON or through `show`, and returns the exit status. */
int table_ask(const struct options *options, const char *op,
	      void (*show)(struct buffer *, struct json));
