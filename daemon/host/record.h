/* An audit record, as a line of JSON or as the journal's fields, and the worker that writes it. */
#pragma once

#include <sys/uio.h>

#include "base/buffer.h"

#define MAX_RECORD_FIELDS 64

struct record {
	uid_t uid;
	struct buffer line;
	struct iovec fields[MAX_RECORD_FIELDS];
	int count;
};

/* With NULL, records go to the journal. */
int records_open(const char *path);

/* A worker writes them, in order. Those that it has no room for are counted as lost. */
int records_start(void);
void records_reopen(void);
uint64_t records_lost(void);

/* Gives it a moment to write what it has. */
void records_flush(void);

struct record *record_begin(uid_t uid, pid_t pid, const char *status);

/* An empty text is left out. One that is not `quoted` is JSON already. */
void record_add(struct record *record, const char *key, const char *text, bool quoted);
void record_add_number(struct record *record, const char *key, uint64_t number, unsigned divisor);

/* Takes it over. It gets the name of its uid on the way. */
void record_finish(struct record *record);
