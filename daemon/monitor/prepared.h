/*
 * Prepared files. A language's preparer is an ordinary sandbox that never gets a job: its runner
 * writes the files, says that it is ready, and ends when the runtime changes on the host.
 */
#pragma once

#include "monitor/sandbox.h"

struct prepared {
	TAILQ_ENTRY(prepared) link;
	const struct profile *profile;
	uint64_t number; /* no other has had it */
	struct builder builder;
	struct sandbox *sandbox; /* BUILDING, PARKED or, if preparing failed, BROKEN or NULL */
	struct cause failure;
	sd_event_source *expiry;
};

/* NULL unless it has been started. */
struct prepared *prepared_find(const struct profile *preparer);

/* Starts it if need be. */
struct prepared *prepared_get(const struct profile *preparer);

/* How often one has ceased to be BUILDING. */
extern uint64_t prepared_outcomes;

void prepared_hear(struct prepared *prepared, enum sandbox_event event, const struct cause *why);
void prepared_drop_all(void);
