/* What a sandbox's init exchanges with the monitor, its runner and the front. */
#pragma once

#include "wire/sizes.h"

/* The ids inside a sandbox. */
#define INIT_ID 0
#define RUN_ID 1000

#define FILES_DIR "/snip/files"
#define CODE_DIR "/snip/code"
#define PREPARED_DIR "/snip/prepared"
#define DRAFT_DIR "/snip/draft"
#define DATABASE_DIR "/snip/db"
#define DATABASE_SOCKET DATABASE_DIR "/.s.PGSQL.5432"

/* Where files may be placed and fetched by their absolute paths. */
#define SCRATCH_PLACES FILES_DIR, CODE_DIR, "/snip/home", "/tmp", "/var/tmp", "/dev/shm", "/mnt"

/* Init starts with these. */
#define INIT_MONITOR_FD 3
#define INIT_RUNNER_FD 4
#define INIT_CLERK_FD 5 /* in a tier with a draft */

struct init_setup {
	bool wall, session, draft;
	uint64_t max_files, max_files_size, max_report, max_patch;
	uint8_t named_calls[MAX_CALL_NUMBER / 8];
	char protect[3072]; /* NUL-terminated paths, and then an empty one */
};

/* The first thing on a runner's socket. Success carries the seccomp listener. */
struct confined {
	int error;
	char step[32];
};

enum note_type {
	NOTE_BORN,      /* from the builder, with init's pidfd */
	NOTE_LISTENING, /* from init before it is confined, with the proxy's socket */
	NOTE_READY,
	NOTE_STARTED,
	NOTE_ENDED,
	NOTE_FAILED,       /* `value` is an errno */
	NOTE_NOT_PLACED,   /* likewise, but the request's files are at fault */
	NOTE_THROUGH_LINK, /* the path of a mount leads through one */
	NOTE_RUNNER_DIED,  /* before it was ready */
};

/* To the monitor. */
struct note {
	uint32_t type;
	int32_t value; /* a wait status, unless the type says otherwise */
	uint64_t duration_us, scratch_bytes;
	uint8_t scratch_full;
	uint8_t goes_on;     /* a session's runner waits for another job */
	uint8_t rolled_back; /* that is a copy of it from before this job */
	uint8_t denied_calls[MAX_CALL_NUMBER / 8];
	char step[256];
	char checkpoints[CHECKPOINTS_SIZE]; /* as the runner says: names, each followed by a space
					     */
};

/* A claim's descriptors. */
enum {
	CLAIM_JOB,
	CLAIM_FDS,
	/* In a session: the runner's three pipes, and the reading ends of the two that last. */
	CLAIM_STDIO = CLAIM_FDS,
	CLAIM_DRAINS = CLAIM_STDIO + 3,
	CLAIM_SESSION_FDS = CLAIM_DRAINS + 2,
};

/* What made init or the front leave something out of a result. */
enum cut {
	CUT_OUTPUT = 1 << 0,
	CUT_LINES = 1 << 1,
	CUT_STREAM = 1 << 2,
	CUT_FILE_COUNT = 1 << 3,
	CUT_FILE_BYTES = 1 << 4,
	CUT_SHORT = 1 << 5, /* init's frames broke off */
	CUT_PATCH = 1 << 6,
};

enum mount_type {
	MOUNT_DATABASE_DIR,
	MOUNT_DATABASE_SOCKET,
	MOUNT_WORKSPACE,
	MOUNT_DIRECTORY,   /* one of a request's `mounts` */
	MOUNT_DRAFT_BASE,  /* a draft's workspace as the host has it */
	MOUNT_DRAFT_UPPER, /* and what was written over that */
	MOUNT_PREPARED,
};

struct mount {
	enum mount_type type;
	bool writable;             /* on the host */
	char path[WORKSPACE_SIZE]; /* of a workspace or directory, which appears where its caller
				      has it */
};

/* To init. Any number of mounts come first, and then a claim for each job. */
struct command {
	enum command_type {
		COMMAND_MOUNT, /* with the detached mount */
		COMMAND_CLAIM,
		COMMAND_INTERRUPT, /* the session's call in progress */
		COMMAND_ABORT,     /* likewise, by killing the runner, for its copy to take over */
	} type;
	bool background;    /* of a claim */
	size_t mount_count; /* how many a claim expects to find attached */
	struct mount mount;
};

/* Zeroed in its padding too, as it leaves root. */
static inline struct command command_of(enum command_type type)
{
	struct command command;

	memset(&command, 0, sizeof(command));
	command.type = type;
	return command;
}

/* From init to its clerk. The answer is a wait status, with a file of what was printed. */
struct errand {
	enum errand_type {
		ERRAND_KILL, /* everything but init and the clerk */
		ERRAND_BEFORE,
		ERRAND_AFTER,
		ERRAND_PATCH,
		ERRANDS
	} type;
	char workspace[WORKSPACE_SIZE];
};

/* On the job socket, each followed by its name and then its data. */
struct frame {
	uint32_t type, name_size;
	uint64_t size;
};

#define MAX_FILE_NAME 1024

enum frame_type {
	FRAME_FILE,      /* both ways: in FILES_DIR, unless its name is absolute */
	FRAME_PATCH,     /* asks for one; or what snip-draft printed, if it ended well */
	FRAME_UNFETCHED, /* asks for the names of the files that stay behind; or is one */
	/* To init */
	FRAME_BESIDE, /* from here on, CODE_DIR takes the place of FILES_DIR */
	FRAME_CODE,
	FRAME_PROGRAM, /* a file that can be executed */
	FRAME_FETCH,   /* the name is a pattern */
	FRAME_GO,      /* the data is the runner's job */
	/* To the front */
	FRAME_EARLIER, /* stdout and then stderr of a session, named by the bytes there were in all
			*/
	FRAME_IMAGE,
	FRAME_REPORT,
	FRAME_END, /* the data is a struct left_out */
};

struct left_out {
	uint32_t files, images;
	uint32_t cuts;
};
