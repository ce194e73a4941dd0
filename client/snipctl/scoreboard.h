/* What snipctl judge prints: progress, a table or JSON, and why cases failed. */
#pragma once

#include "lib/advice.h"
#include "snipctl/suite.h"

#define MAX_VERDICTS 16

struct scoreboard {
	const struct suite *suite;
	bool json, progress;
	int name_width;
	size_t listed, passed; /* by the results so far */
	size_t ended, failed;  /* by the events, which come sooner */
	struct tally {
		char verdict[32];
		size_t count;
	} tallies[MAX_VERDICTS];
	struct buffer reasons; /* why the first case with each verdict got it */
	struct buffer fields;  /* the members of the JSON that come from the first result */
	struct buffer error;   /* the refusal of a later request */
	char fault[32];
	bool not_compiled, cancelled;
};

void scoreboard_start(struct scoreboard *board, const struct suite *suite, bool json);

/* For a stream's `on_event`. */
void scoreboard_event(void *board, struct json event);

/* Takes the reply to a request for the next `count` cases. Dies if the first is a refusal. */
void scoreboard_reply(struct scoreboard *board, const struct failed_run *run, size_t count);

/* True once it is no use sending more cases. */
bool scoreboard_is_closed(const struct scoreboard *board);

/* Lists the cases that are left as skipped, sums up, and returns the exit status. */
int scoreboard_finish(struct scoreboard *board);
