/*
 * The drafts of this server's sessions. It holds the latest patch of each, so what is applied is
 * what the model was last told of, and a session that is lost takes no change with it.
 */
#pragma once

#include "lib/reply.h"
#include "mcp/tools.h"

/* The session of the calls that name none. */
#define SHARED_DRAFT "draft"

/* By the model's name for its session. */
struct draft *drafts_find(const char *name);

/* Forgets its changes, as its session is being closed. */
void draft_close(struct draft *draft);

/* Each call that is sent with draft_begin() is ended, with its reply if there is one. */
void draft_begin(struct draft *draft);
void draft_end(struct draft *draft, struct json reply);

/* Adds `patch` to a request, and after a loss the file from which to go on. */
void draft_add_fields(struct order *order, const struct draft *draft);

/* Appends what the model is told after a call, and the members of its structure. */
void draft_describe(struct draft *draft, struct buffer *text, struct buffer *structure);

bool draft_has_changes(const struct draft *draft);

/* The language of its session, or NULL if that is not open. */
const char *draft_language(const struct draft *draft);

/* `files`, unless absent, must be those that change. Fills the order's `answer` or `why_not`. */
int draft_apply(struct draft *draft, const char *workspace, struct json files, struct order *order);

/* Saves each patch that was not applied, and says where on stderr. */
void drafts_free(void);
