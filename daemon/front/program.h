/*
 * Compiled programs, and the cache of them. A front serves one caller, so the cache is private.
 * Requests that want the same program at the same time share one compilation.
 */
#pragma once

#include "front/call.h"

#include <sha2.h>

/* One request's claim on a program. Its owner fills in the first five members. */
struct want {
	struct connection *connection;
	const struct request *source;
	struct outline outline;
	/* Called once, perhaps at once. With no `why`, the want has its program. */
	void (*done)(struct want *want, const struct refusal *why);
	void *context;

	TAILQ_ENTRY(want) link;
	struct program *program;
	bool cached;
	unsigned attempts;
};

struct program {
	uint8_t key[SHA256_DIGEST_LENGTH]; /* first, as the key of a tree */
	TAILQ_ENTRY(program) link;         /* while nobody holds it */
	bool listed;                       /* others can find it */
	struct outline outline;
	unsigned holders;
	TAILQ_HEAD(, want) waiting; /* the first one's connection has the step */
	struct call *step;

	bool ok;
	int exit_code;
	enum fault fault;
	enum cause_type cancelled_by; /* if the monitor cancelled the compiler */
	/* Copies that no buffer counts, so that the cache never makes the front turn work away. */
	struct iovec frames;
	struct iovec result; /* the members of `compile`, but for `cached` */
	struct iovec words;  /* all that the compiler printed */
	struct iovec message;
};

void program_want(struct want *want);

/* Also for one that is still waiting, or that is zeroed. */
void program_release(struct want *want);

/* Makes a call, which has not been asked for yet, a run of the program. */
void program_give(const struct program *program, struct call *call);

/* True if the programs in use are more than the cache should hold. */
bool programs_are_crowded(void);
