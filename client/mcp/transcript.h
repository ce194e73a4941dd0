/* All that a call printed, as a model may read it. Those of the latest calls are kept. */
#pragma once

#include <sys/queue.h>

#include "base/json_read.h"

enum part {
	PART_STDOUT,
	PART_STDERR,
	PART_VALUE,
	PART_TABLES,
	PARTS
};

extern const char *const part_names[PARTS];

struct transcript {
	TAILQ_ENTRY(transcript) link;
	uint64_t run;
	struct printed {
		struct buffer text;
		struct buffer tail; /* once `text` is full, and until the call ends */
		uint64_t dropped;   /* bytes between the two */
	} parts[PARTS];
	bool lacks_verdict; /* snipd's line on a limit was taken out of stderr */
};

struct transcript *transcript_new(void);
void transcript_add_event(struct transcript *transcript, struct json event);

/* Completes it, and takes it over. It lasts at least until the next is kept. */
void transcript_keep(struct transcript *transcript, struct json result);

/* With 0, the latest. NULL if it is not kept. */
const struct transcript *transcript_find(uint64_t run);

void transcript_free(struct transcript *transcript);
void transcripts_free(void);

/* Takes out colours, links and all else that is meant for a terminal. */
void transcript_strip_escapes(struct buffer *text);
