/*
 * What a front asks of the monitor. The monitor treats each ask as hostile: it only compares,
 * bounds or escapes what one holds.
 */
#pragma once

#include "policy/keys.h"
#include "wire/cause.h"
#include "wire/init.h"

enum op {
	OP_EXEC,
	OP_INFO,
	OP_POLICY,
	OP_STATUS,
	OP_SESSION_LIST,
	OP_SESSION_CLOSE,
	OP_RUN_CANCEL,
	OP_CANCEL,
	OP_STDIN,
	OPS
};

/* The objects within a request that have fields of their own. */
enum part {
	PART_CASE = OPS,
	PART_CHECKER
};

enum ask_type {
	ASK_EXEC = OP_EXEC,
	ASK_INFO = OP_INFO,
	ASK_POLICY = OP_POLICY,
	ASK_STATUS = OP_STATUS,
	ASK_SESSION_LIST = OP_SESSION_LIST,
	ASK_SESSION_CLOSE = OP_SESSION_CLOSE,
	ASK_RUN_CANCEL = OP_RUN_CANCEL,
	ASK_CANCEL = OP_CANCEL, /* `detail` is 1 if the front will read nothing more of it */
	ASK_FINISHED,           /* all of a run's output is read; `detail` says which caps cut it */
	ASK_REFUSED,            /* for the audit record; `detail` is the code, `reason` the text */
	ASK_HOLD,      /* `detail` is 1 while its runs should not start, and results wait */
	ASK_CONCLUDED, /* a request that got an outline needs no further step */
	ASK_CLOSED,
};

/* A front makes several runs of a request that is compiled, or that has cases. */
enum ask_step {
	STEP_WHOLE,   /* run it; or if it must be compiled, give its outline */
	STEP_OUTLINE, /* only check it, and give its outline */
	STEP_COMPILE, /* run its language's `compile` or `syntax` */
	STEP_RUN,     /* run what was compiled */
};

/* Zero and "" mean that the request did not say. Each member has its row in ask_fields. */
struct ask {
	uint32_t type, detail;
	uint64_t connection, ticket;
	uint64_t run; /* the one to cancel; or in a step, that of its outline */
	uint64_t timeout_ms, cpu_limit_ms, memory_mb, compile_timeout_ms;
	uint64_t code_bytes, file_count, file_bytes, program_bytes;
	uint8_t step;
	uint8_t follows;  /* its request has been let in already */
	uint8_t urgent;   /* it goes before its caller's other runs */
	uint8_t isolated; /* it must be unable to leave anything for another run */
	uint8_t has_input, patch, recover, background, all;
	uint8_t uses_system; /* stdin, args, env or files, none of which a pure tier has */
	uint8_t code_sha256[32];
	char language[NAME_SIZE], tier[NAME_SIZE], database[NAME_SIZE], format[NAME_SIZE];
	char session[NAME_SIZE], workspace[WORKSPACE_SIZE];
	char database_path[WORKSPACE_SIZE]; /* as the run sees it; the monitor only compares it */
	char checkpoint[NAME_SIZE], restore[NAME_SIZE];
	char cwd[WORKSPACE_SIZE];
	char mounts[MOUNTS_SIZE]; /* each ends with a newline, and they are sorted */
	char user[NAME_SIZE];
	union {
		char imports[256]; /* words that may be modules, with a space around each */
		char reason[256];
	};
};

/* How the front reads a field. */
enum field_type {
	FIELD_COUNT,
	FIELD_NAME,
	FIELD_SESSION,
	FIELD_WORKSPACE,
	FIELD_CWD,
	FIELD_MOUNTS,
	FIELD_DATABASE,
	FIELD_USER,
	FIELD_DERIVED, /* a text that the front works out */
	/* The monitor never sees the rest. */
	FIELD_TEXT,
	FIELD_BASE64,
	FIELD_FLAG,
	FIELD_INPUT,
	FIELD_ARGS,
	FIELD_ENV,
	FIELD_FILES,
	FIELD_FETCH,
	FIELD_JSON, /* kept as it is, to be read once the other fields are known */
	FIELD_TYPES
};

struct field {
	const char *name;
	enum field_type type;
	unsigned ops; /* a bit for each op or part that takes it; none if the front works it out */
	size_t offset, size;
	bool kept;    /* a session's later calls inherit it, and may not differ */
	bool audited; /* it is in the audit record */

	/* Of a count: policy's default and ceiling, in `unit`s of the field, and the refusal. */
	enum key usual, ceiling;
	enum cause_type excess;
	uint64_t unit;
};

#define MAX_ASK_FIELDS 32

/* It ends with a row that has no name. */
extern const struct field ask_fields[];

#define FOR_EACH_FIELD(each) for (const struct field *each = ask_fields; (each)->name; (each)++)

/* The row of a member of struct ask. */
#define ASK_FIELD(member) ask_field_at(offsetof(struct ask, member))
const struct field *ask_field_at(size_t offset);

#define ask_count(ask, field) (*(uint64_t *)((char *)(ask) + (field)->offset))
#define ask_text(ask, field) ((char *)(ask) + (field)->offset)

/* True if every text in it ends, and every code is known. */
bool ask_is_well_formed(const struct ask *ask);

/* Gives a session's call whatever it left out of the things that `first` opened it with. */
void ask_inherit(struct ask *ask, const struct ask *first);
