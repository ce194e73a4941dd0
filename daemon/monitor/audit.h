/* What is recorded: each run, refusal, reload and intervention. The first two are also counted. */
#pragma once

#include "host/peer.h"
#include "wire/front.h"
#include "wire/proxy.h"

/* `network` is NULL for a run that had none. */
void audit_run(const struct peer *peer, const struct ask *ask, const struct verdict *verdict,
	       const struct proxy_tally *network);

void audit_refusal(const struct peer *peer, const struct ask *ask, const struct cause *why);

/* One that has been worded already. `ask` is NULL for a connection that was turned away. */
void audit_rebuff(const struct peer *peer, const struct ask *ask, enum refusal_code code,
		  const char *reason);

/* By the sender of the signal. `error` is "" if the policy was taken. */
void audit_reload(uid_t uid, pid_t pid, const char *error);

/* A run was cancelled by its number, or a session closed, that belonged to `owner`. */
void audit_intervention(const struct peer *peer, const struct ask *ask, uid_t owner);
