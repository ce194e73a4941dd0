/* A job: one request on one sandbox, with its clocks, its verdict and its audit record. */
#pragma once

#include "host/meter.h"
#include "monitor/session.h"

/* Only job.c changes it. */
enum job_stage {
	JOB_WAITING,
	JOB_PREPARING, /* its sandbox is being built, or given its mounts */
	JOB_CLAIMED,   /* the front has the sandbox's pipes */
	JOB_RUNNING,
	JOB_ENDED, /* the front is reading the last of its output */
};

/* What a job takes up, or several do. */
struct holding {
	uint64_t queued, admitted;
	uint64_t running;  /* admitted, and not ended */
	uint64_t busy;     /* running, and not asleep */
	uint64_t unproven; /* running, and may yet turn out to want a processor for long */
	uint64_t cpu_thousandths, memory_bytes;
};

struct job {
	enum job_stage stage;
	struct peer *peer;
	struct ask ask;
	struct permit permit;
	struct sandbox *sandbox;
	struct session *session;
	bool aborted;     /* its runner was killed, for a copy to take over */
	bool by_root;     /* it was cancelled, and not by its caller */
	bool retried;     /* a sandbox has failed it once */
	bool mount_hangs; /* it waits for a file system, and needs no processor meanwhile */

	sd_event_source *timeout, *cpu_check;
	struct meter meter;
	uint64_t asked_us, started_us, ended_us;
	enum status stopped_for; /* STATUS_OK unless the monitor ended it */
	struct cause cause;      /* of a failure of ours, or of its session's earlier loss */
	bool front_finished;
	uint32_t cuts;

	/* For the layers above. */
	TAILQ_ENTRY(job) link, connection_link;
	struct lane *lane;
	bool admitted;
	struct holding held;
	struct connection *connection;
};

/*
 * Gets what the job's front must be told, and takes over `fds`, which may be NULL. After anything
 * but TELL_START the job is over, and the listener frees it. With no `tell`, only the job's stage
 * or its meter has changed.
 */
typedef void job_listener(struct job *job, struct tell *tell, struct fds *fds);
void jobs_open(job_listener *listener);

/* It has no permit yet. */
struct job *job_new(struct peer *peer, const struct ask *ask);

/* Checks it against today's policy, giving up a sandbox that it has not yet claimed. */
int job_check(struct job *job, uint64_t machine_bytes, struct cause *why);

/* False while the prepared files that it needs are being made, which this starts. */
bool job_is_provided_for(const struct job *job);

/* If it needs no sandbox, or must be compiled first, this ends it with its outline. */
void job_outline(struct job *job, uint64_t most_queued, uint64_t most_requests);

/* Any of these may end the job. */
void job_start(struct job *job, uint64_t machine_bytes);
void job_refuse(struct job *job, const struct cause *why);
void job_kill(struct job *job, enum status reason);
void job_cancel(struct job *job);
void job_hear_finished(struct job *job, uint32_t cuts);

/* Cancels it even if only its results are left. False if it is as good as answered. */
bool job_revoke(struct job *job, bool by_root);

/* Its caller has gone. `gently` only interrupts a session's call. */
void job_abandon(struct job *job, bool gently);

/* `heard`: its caller knows that the session is lost, and has sent no further call. */
void job_free(struct job *job, bool heard);
