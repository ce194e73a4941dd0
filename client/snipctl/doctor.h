/* What the parts of `snipctl doctor` share. */
#pragma once

#include "base/json_read.h"

enum finding {
	FINDING_OK,
	FINDING_UNTRIED,
	FINDING_MISSING, /* an optional runtime, or a part of one */
	FINDING_FAILED,
};

struct doctor {
	struct json info;
	bool json;
	struct buffer checks; /* for --json */
	unsigned counts[FINDING_FAILED + 1];
};

/* Reports one check. `mend` may be NULL, and is shown only for what failed or is missing. */
void doctor_report(struct doctor *doctor, enum finding finding, const char *name,
		   const char *detail, const char *mend);

/* Says in one line how a run ended, or why it was refused. The caller frees it. */
char *doctor_outcome(struct json reply);

/* What this host lacks, for when no daemon answers. `error` is from the connection. */
void doctor_check_host(struct doctor *doctor, int error);

/* Why the daemon turned this caller away with `error`. */
void doctor_check_access(struct doctor *doctor, struct json error);

void doctor_check_protections(struct doctor *doctor);

/* Each language and database that the caller has. */
void doctor_check_runtimes(struct doctor *doctor);
