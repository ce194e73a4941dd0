/* Sessions: named sandboxes that take one caller's jobs in turn, and are frozen in between. */
#pragma once

#include "host/peer.h"
#include "monitor/pool.h"

/* The listener hears only of sandboxes that a job has. */
void sessions_open(sandbox_listener *listener);

/* Learns which sessions an earlier daemon lost, from a file beside the socket, and keeps it up. */
int sessions_recall(const char *socket_path);

/* What a caller who holds some memory must leave of it, so that another can always start. */
#define LEFT_FOR_OTHERS(bytes) MIN((bytes) / 4, 1024 * MIB)

/* The memory that is set aside for them all; and the sum of one caller's sessions' limits. */
uint64_t sessions_bytes(void);
uint64_t sessions_bytes_of(uid_t uid);

struct session {
	TAILQ_ENTRY(session) link;
	LIST_ENTRY(session) bucket_link;
	uid_t uid;
	enum cause_type lost; /* why; a lost session holds nothing once its call is over */
	bool busy;

	/* As it was opened. */
	struct ask ask;
	struct identity opener;
	int root_fd; /* the opener's, held so that its mount id is not reused */
	struct permit permit;

	struct sandbox *sandbox;
	uint64_t used_bytes;     /* when it was last frozen */
	uint64_t reserved_bytes; /* that, or during a call its limit */
	sd_event_source *expiry;
	char checkpoints[CHECKPOINTS_SIZE];
	uint64_t calls, opened_us, used_us;
};

/* NULL if there is none, open or lost. */
struct session *session_find(uid_t uid, const char *name);

/*
 * Opens or resumes a session for one call, and gives `permit` its memory. Its sandbox may still be
 * being built. -ESTALE: it had been lost, as `why` says, and is now forgotten.
 */
int session_enter(const struct peer *peer, const struct ask *ask, struct permit *permit,
		  uint64_t machine_bytes, struct session **entered, struct cause *why);

/* Freezes the sandbox if it can go on. Otherwise the session is lost, or forgotten if `heard`. */
void session_leave(struct session *session, bool ran, bool heard);

/* If it was closed `by_root` and not by its owner, that one's next call is told so. */
bool session_close(uid_t uid, const char *name, bool by_root);

/* With NO_ID, everyone's. */
void sessions_add_facts(struct buffer *facts, uid_t uid);
size_t sessions_count(void);

/* After a reload: ends those whose rights are no longer the same. */
void sessions_recheck(uint64_t machine_bytes);

/* When the daemon stops. Their names stay in the file. */
void sessions_drop(void);

/* The highest memory limit that its caller's other sessions leave it. */
uint64_t session_most_bytes(const struct session *session, const struct permit *permit);
