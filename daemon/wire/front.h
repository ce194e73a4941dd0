/*
 * The messages between the monitor and a front. The monitor treats each ask as hostile: it only
 * compares, bounds or escapes what one holds.
 */
#pragma once

#include "base/buffer.h"
#include "policy/keys.h"

/* A front starts with its socket to the monitor, and a file that holds its seccomp filter. */
#define FRONT_MONITOR_FD 3
#define FRONT_FILTER_FD 4

#define WORKSPACE_SIZE 1024
#define MESSAGE_SIZE 640
#define RULE_SIZE 256
#define MAX_DENIALS 16

enum refusal_code {
	BAD_REQUEST,
	TOO_LARGE,
	UNKNOWN_LANGUAGE,
	UNAVAILABLE,
	FORBIDDEN,
	BUSY,
	INTERNAL,
	REFUSAL_CODES,
};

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

extern const char *const refusal_names[REFUSAL_CODES];
extern const char *const status_names[STATUSES];
extern const char *const session_states[];

struct refusal {
	enum refusal_code code;
	char message[MESSAGE_SIZE];
};

void refusal_set(struct refusal *refusal, enum refusal_code code, const char *pattern, ...)
	printf_like(3);

/* Fills in a refusal, and gives -EPERM. */
#define refuse(...)                                                                                \
	({                                                                                         \
		refusal_set(__VA_ARGS__);                                                          \
		-EPERM;                                                                            \
	})

enum ask_type {
	ASK_EXEC,
	ASK_INFO,
	ASK_POLICY,
	ASK_STATUS,
	ASK_SESSION_LIST,
	ASK_SESSION_CLOSE,
	ASK_CANCEL,
	ASK_FINISHED, /* all of a run's output is read; `detail` says which caps cut it */
	ASK_REFUSED,  /* for the audit record; `detail` is the code */
	ASK_HOLD,     /* `detail` is 1 while no more of this connection's runs should start */
	ASK_CLOSED,
};

enum cut {
	CUT_OUTPUT = 1 << 0,
	CUT_LINES = 1 << 1,
	CUT_STREAM = 1 << 2,
	CUT_FILE_COUNT = 1 << 3,
	CUT_FILE_BYTES = 1 << 4,
};

/* Zero and "" mean that the request did not say. */
struct ask {
	uint32_t type, detail;
	uint64_t connection, ticket;
	uint64_t timeout_ms, cpu_limit_ms, memory_mb;
	uint64_t code_bytes, file_count, file_bytes;
	uint8_t has_input;
	uint8_t uses_system; /* stdin, args, env or files, none of which exist behind a wall */
	uint8_t code_sha256[32];
	char language[NAME_SIZE], tier[NAME_SIZE], database[NAME_SIZE], format[NAME_SIZE];
	char session[NAME_SIZE], workspace[WORKSPACE_SIZE];
	char database_path[WORKSPACE_SIZE]; /* as the run sees it; the monitor only compares it */
	char imports[256]; /* words that may be modules, each with a space before and after */
};

/* True if every text in it ends, and every code is known. */
bool ask_is_well_formed(const struct ask *ask);

enum tell_type {
	TELL_CONNECTION, /* with its socket */
	TELL_REFUSAL,    /* with the runtime's stderr, if that may say more */
	TELL_REPORT,     /* with a file of JSON members */
	TELL_START,      /* with the descriptors below */
	TELL_VERDICT,
};

enum {
	START_JOB,
	START_STDIN,
	START_STDOUT,
	START_STDERR,
	START_FDS
};

struct terms {
	char code_file[2 * NAME_SIZE];
	uint64_t memory_bytes, cpus;
	uint64_t max_output, max_output_lines, max_stream, max_value;
	bool wall, session, workspace_writable, database_writable;
	char workspace[WORKSPACE_SIZE], database_path[WORKSPACE_SIZE];
	char engine[NAME_SIZE], database_name[256];
	char database_role[256]; /* "" for a file */
};

struct denial {
	char kind[8], what[272], rule[RULE_SIZE];
};

struct verdict {
	char language[NAME_SIZE], tier[NAME_SIZE];
	enum status status;
	enum {
		NO_SESSION,
		SESSION_NEW,
		SESSION_KEPT,
		SESSION_LOST
	} session;
	int exit_code;
	uint64_t duration_us, queue_us, cpu_us, memory_peak_bytes;
	char message[MESSAGE_SIZE];
	size_t denial_count;
	struct denial denials[MAX_DENIALS];
};

struct tell {
	enum tell_type type;
	uint64_t connection, ticket;
	union {
		struct refusal refusal;
		struct terms terms;
		struct verdict verdict;
	};
};

/* Zeroed through and through: an initialiser would leave the monitor's stack in the union's tail.
 */
static inline struct tell tell_of(enum tell_type type)
{
	struct tell tell;

	memset(&tell, 0, sizeof(tell));
	tell.type = type;
	return tell;
}

/* Adds a result's or a record's `denials`, if there are any. */
void json_add_denials(struct buffer *out, const struct verdict *verdict);
