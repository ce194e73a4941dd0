/* One record for each run and each refusal, and the counters that `status` shows. */
#pragma once

#include "host/peer.h"
#include "wire/front.h"
#include "wire/proxy.h"

/* With NULL, records go to the journal. */
int audit_open(const char *path);

/* A worker writes the records, in order. Those that it has no room for are counted as lost. */
int audit_start(void);
void audit_reopen(void);

/* Gives it a moment to write what it has. */
void audit_flush(void);

/* `network` is NULL for a run that had none. */
void audit_run(const struct peer *peer, const struct ask *ask, const struct verdict *verdict,
	       const struct proxy_tally *network);

/* `ask` is NULL for a connection that was turned away. */
void audit_refusal(const struct peer *peer, const struct ask *ask, enum refusal_code code);

void audit_add_counters(struct buffer *facts, bool with_hosts);
