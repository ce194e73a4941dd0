/* Sessions: sandboxes that are kept between one caller's runs, frozen. */
#pragma once

#include "monitor/run.h"

/* Learns which sessions an earlier daemon lost, from a file beside the socket, and keeps it up. */
int sessions_open(const char *socket_path);

/* The memory that is set aside for them all. */
uint64_t sessions_bytes(void);
uint64_t sessions_bytes_of(uid_t uid);

/* Gives a request whatever it left out of the things that its session was opened with. */
void session_fill_in(const struct caller *caller, struct ask *ask);

bool session_is_open(uid_t uid, const char *name);
bool session_is_busy(uid_t uid, const char *name);

/* Lends the run its session's sandbox, if there is one yet, or else may set `lost_before`. */
int session_begin_call(struct run *run, struct refusal *why);

/* These do nothing for a run outside a session. */
void session_name_code(const struct run *run, struct terms *terms);
void session_judge(const struct run *run, struct verdict *verdict);

/* Takes the sandbox back if it is intact. */
void session_end_call(struct run *run);

/* True if the cgroup's count of refused tasks rose during this run. */
bool session_count_refused_tasks(const struct run *run, uint64_t total);

bool session_close(uid_t uid, const char *name);
void sessions_list(struct buffer *out, uid_t uid);

/* After a reload: ends those whose rights are no longer the same. */
void sessions_recheck(void);

/* When the daemon stops. Their names stay in the file. */
void sessions_drop(void);
