/*
 * The tools that a configuration offers under the policy in force. `repl` never has a tier that
 * writes, whatever policy becomes, so a host may approve it once and for all.
 */
#pragma once

#include "base/json_read.h"

struct setup {
	const char *tier, *workspace; /* `workspace` may be NULL */
	struct json info;             /* absent while snipd cannot be asked */
};

/* Appends the member `tools`. */
void tools_list(struct buffer *out, const struct setup *setup);

/*
 * Appends the members of snipd's request for a call, and to `closing` the member `session` if one
 * is to be closed first. Or it says in `why_not` what is wrong: -ENOENT, there is no such tool;
 * -EINVAL, something that the model should be told.
 */
int tools_translate(const struct setup *setup, struct json params, struct buffer *request,
		    struct buffer *closing, struct buffer *why_not);

/* The tier of repl_write, or NULL if there is no such tool. */
const char *tools_write_tier(const struct setup *setup);
