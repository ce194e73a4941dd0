/* What the monitor tells a front. */
#pragma once

#include "wire/ask.h"

/* A front starts with its socket to the monitor, and a file that holds its seccomp filter. */
#define FRONT_MONITOR_FD 3
#define FRONT_FILTER_FD 4

#define MAX_DENIALS 16

enum status {
	STATUS_OK,
	STATUS_ERROR,
	STATUS_SIGNAL,
	STATUS_TIMEOUT,
	STATUS_CPU_LIMIT,
	STATUS_MEMORY_LIMIT,
	STATUS_CANCELLED,
	STATUSES,
};

/* Why an outcome is not the program's own. */
enum fault {
	NO_FAULT,
	FAULT_INTERNAL,
	FAULT_OVERLOAD,
	FAULT_CHECKER, /* the front's own finding */
	FAULTS
};

/* Of such a run, unless it timed out. */
#define EXIT_CODE_OF_FAULT 125

extern const char *const status_names[STATUSES];
extern const char *const session_states[], *const fault_names[];

enum tell_type {
	TELL_CONNECTION, /* with its socket */
	TELL_REFUSAL,    /* with the runtime's stderr, if that may say more */
	TELL_FACTS,      /* with a file of the rows in wire/facts.h */
	TELL_START,      /* with the descriptors below */
	TELL_VERDICT,
	TELL_OUTLINE,
};

enum {
	START_JOB,
	START_STDIN,
	START_STDOUT,
	START_STDERR,
	START_FDS
};

/* What policy grants a run, as far as the front must know. */
struct terms {
	char code_file[2 * NAME_SIZE];
	uint64_t memory_bytes, cpus;
	uint64_t max_output, max_output_lines, max_stream, max_value;
	bool wall, session, workspace_writable, database_writable;
	char workspace[WORKSPACE_SIZE], database_path[WORKSPACE_SIZE];
	uint64_t call; /* its number in its session */
	uint64_t stack_bytes;
	bool draft, recover, background;
	bool has_runner; /* which takes the code's file from the job, and not from policy */
	char engine[NAME_SIZE], database_name[256];
	char database_role[256]; /* "" for a file */
	char cwd[WORKSPACE_SIZE], mounts[MOUNTS_SIZE];
};

/* A generation has the number of reloads from this bit up, and below it that of a preparation. */
#define RELOADS_SHIFT 32

/* What a front must know of a request that policy permits, to make several runs of it. */
struct outline {
	char language[NAME_SIZE], tier[NAME_SIZE];
	uint64_t run;
	bool compiled;
	bool parsed;         /* it is not compiled, but STEP_COMPILE checks its syntax */
	uint64_t generation; /* changes whenever the compiler, or what it reads of the host, does */
	uint64_t max_files_size;
	uint64_t most_queued,
		most_requests; /* of the further runs, and of requests that have any */
};

struct denial {
	char kind[8], what[272], rule[RULE_SIZE];
};

struct verdict {
	char language[NAME_SIZE], tier[NAME_SIZE];
	uint64_t run;
	enum status status;
	enum {
		NO_SESSION,
		SESSION_NEW,
		SESSION_KEPT,
		SESSION_LOST,
		SESSION_ROLLED_BACK
	} session;
	int exit_code;
	enum fault fault;
	uint64_t duration_us, queue_us, cpu_us, cpu_wait_us, memory_peak_bytes;
	struct cause cause; /* unless it ended by itself */
	size_t denial_count;
	struct denial denials[MAX_DENIALS];
};

struct tell {
	enum tell_type type;
	uint64_t connection, ticket;
	union {
		struct cause cause;
		struct terms terms;
		struct verdict verdict;
		struct outline outline;
	};
};

/* Zeroed through and through: an initialiser would leave the monitor's stack in the union. */
static inline struct tell tell_of(enum tell_type type)
{
	struct tell tell;

	memset(&tell, 0, sizeof(tell));
	tell.type = type;
	return tell;
}

/* Adds a result's or an audit record's `denials`, if there are any. */
void json_add_denials(struct buffer *out, const struct verdict *verdict);
