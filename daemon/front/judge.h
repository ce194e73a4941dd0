/*
 * Runs a suite's cases, each in a sandbox of its own, and judges them. Expected output stays here,
 * or goes to the checker's own sandbox.
 */
#pragma once

#include "front/program.h"
#include "front/suite.h"

/* Zeroed but for its first six members, it has run nothing. */
struct judge {
	struct call *call;
	const struct suite *suite;
	const struct want *program, *checker; /* either may have no program */
	/* With no `why` or `cancelled_by`, every case is judged or skipped. It ends the judge. */
	void (*done)(struct judge *judge, const struct refusal *why);
	void *context;

	TAILQ_ENTRY(judge) link;
	struct trial **trials; /* by case: those that are begun, and not yet in `results` */
	size_t begun, settled;
	size_t wanted; /* all, or those up to the first failure */
	size_t queued;

	struct buffer results; /* the elements of `cases` */
	size_t passed;
	struct verdict sum;           /* of their times, and the first fault */
	size_t faulty;                /* the case that had it */
	enum cause_type cancelled_by; /* if the monitor cancelled one of its runs */
};

void judge_begin(struct judge *judge);

/* Gives up whatever still runs. Also for one that has not begun, or has ended. */
void judge_end(struct judge *judge);

/* Adds a result's `passed` and `cases`, with all that are not judged as skipped. */
void judge_report(struct judge *judge, struct buffer *out);

/* After every event: begins the cases that there is room for. */
void judges_advance(void);
