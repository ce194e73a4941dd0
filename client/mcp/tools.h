/*
 * The tools that a configuration offers under the policy in force. `repl` never has a tier that
 * writes, whatever policy becomes, so a host may approve it once and for all.
 */
#pragma once

#include "base/json_read.h"
#include "lib/project.h"

struct setup {
	const char *tier;
	const struct project *project;
	const char *out;  /* where fetched files go, or NULL */
	struct json info; /* absent while snipd cannot be asked */
};

/* Appends the member `tools`. */
void tools_list(struct buffer *out, const struct setup *setup);

/* What a call comes to. The first three hold members of an object, without its braces. */
struct order {
	struct buffer answer;  /* the tool's result, if it has one already; the rest is then void */
	bool answer_waits;     /* but for `request`, which goes first */
	struct buffer request; /* for snipd */
	struct buffer closing; /* `session`, if one is to be closed first */
	struct buffer why_not;
	struct buffer files;   /* the members of the request's `files` */
	struct buffer remarks; /* lines for the model, on how its call was taken */
	unsigned ignored;      /* arguments */
	struct json arguments; /* held in `tidied` */
	struct buffer tidied;
	struct draft *draft; /* that the run works in, if any */
};

/* Checks a call's arguments and runs its handler. -ENOENT: there is no such tool; see `why_not`. */
int tools_call(const struct setup *setup, struct json params, struct order *order);
void order_free(struct order *order);

/* The tier of repl_write, or NULL if there is no such tool. */
const char *tools_write_tier(const struct setup *setup);
