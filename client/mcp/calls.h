/* The requests that need snipd, `tools/list` and `tools/call`, and the connection that serves them.
 */
#pragma once

#include <poll.h>

#include "base/json_read.h"
#include "lib/project.h"
#include "mcp/rpc.h"

/* `tier` and `out` may be NULL. */
void calls_start(const char *tier, const struct project *project, const char *out);

/* Takes a copy of the request, and answers it now or from calls_serve(). */
void calls_add(struct json message, struct rpc_batch *batch);

/* Ends the call with this JSON-RPC id, which then gets no answer. */
void calls_cancel(struct json id);

bool calls_pending(void);

/* What to wait for, and what to do when it happens. */
struct pollfd calls_watch(void);
void calls_serve(void);

/* Tells of progress where that is due, and returns the ms until it next is, or -1. */
int calls_report_progress(void);

/* Cancels all that is left. */
void calls_free(void);
