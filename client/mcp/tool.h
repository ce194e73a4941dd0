/* What a tool is made of. catalog.c has the table, and tools.c lists, checks and calls by it. */
#pragma once

#include "mcp/tools.h"

#define FOR_EACH_ROW(row, table) for (typeof(*(table)) *row = (table); row->name; row++)

/* A tool as this configuration offers it. */
struct tool {
	const struct tool_row *row;
	const struct setup *setup;
	const char *tier_name;
	struct json tier; /* absent if snipd is down, or does not grant it */
	bool writes, applies, recalls;
};

struct argument {
	const char *name, *type, *description; /* no `type`: any value */
	bool required;
	const char *usual; /* stands for leaving it out, as null, "" and 0 do */
	/* May append the member in a better form, and then returns true. */
	bool (*tidy)(struct json value, struct buffer *out);
	/* Whether the schema shows it; always, if NULL. It is taken all the same. */
	bool (*offered)(const struct tool *);
	/* These add to its schema. `ceiling` is its maximum, among the `limits` of `info`. */
	const char *ceiling;
	void (*constrain)(struct buffer *schema, const struct tool *);
	/* Fails as a tool's `call` does. If NULL, it is a field of snipd, which checks it. */
	int (*take)(const struct tool *, struct json value, struct order *);
};

struct tool_row {
	const char *name, *title;
	/* Gives the tool its tier, or returns false if this configuration has no such tool. */
	bool (*offer)(struct tool *);
	void (*describe)(struct buffer *text, const struct tool *);
	const struct argument *arguments; /* up to one with no name */
	const char *output_schema;        /* or NULL */
	/* Runs once the arguments are taken. -EINVAL: the model is told `why_not`. */
	int (*call)(const struct tool *, struct order *);
};

/* Up to a row with no name. */
extern const struct tool_row tool_catalog[];
