/*
 * One sandbox, from its order to its disposal. It owns its processes, cgroup, ids, mounts and
 * proxy. Its state changes only by the table in sandbox.c.
 */
#pragma once

#include "host/spawn.h"
#include "monitor/proxy.h"
#include "monitor/template.h"
#include "sandbox/share.h"
#include "wire/plan.h"

enum sandbox_state {
	BROKEN,   /* all of it has been killed */
	BUILDING, /* or its runner is warming up */
	PARKED,
	MOUNTING,
	PLACING, /* claimed: the front is sending init the job */
	RUNNING,
	DYING,    /* the run is killed; init is spared, to send back its files */
	SPENT,    /* the run is over, and so is the runner */
	RESTING,  /* the run is over, and the runner could take another */
	FROZEN,   /* a session between calls, though one in the background runs on */
	CHECKING, /* frozen, while the mount helper looks whether its directories are still there */
	SANDBOX_STATES
};

enum sandbox_event {
	/* What the monitor does */
	DO_MOUNT,
	DO_CLAIM,
	DO_KILL,
	DO_FREEZE,
	/* What it hears */
	IS_READY,
	IS_MOUNTED,
	HAS_STARTED,
	HAS_ENDED,
	HAS_PAUSED, /* a session's call has ended */
	/* The rest come with a cause. These four are the word of the builder, helper or init. */
	NOT_MOUNTED,
	JOB_REJECTED, /* its files could not be placed */
	RUNNER_DIED,  /* before it was given a job */
	STEP_FAILED,
	VANISHED, /* init is gone, or spoke out of turn */
	OVERDUE,  /* it stayed in a state for longer than start_timeout */
	SANDBOX_EVENTS,
	/* These change no state. */
	OUT_OF_MEMORY,
	PROXY_ENDED,
	SESSION_ENDED,
};

struct sandbox {
	enum sandbox_state state;
	struct policy *policy;
	const struct profile *profile;
	bool for_session;
	bool background; /* it is never frozen */
	bool spared;     /* running out of memory has not always killed all of it */
	bool was_ready;  /* it has left BUILDING for PARKED */

	/* Who has it: a pool or prepared files; or a job, a session or both. Each sets its own. */
	struct pool *pool;
	struct prepared *prepared;
	struct job *job;
	struct session *session;
	TAILQ_ENTRY(sandbox) link; /* in the pool */

	struct order ids;
	int socket, init_pidfd, memory_event_fd;
	struct fds stdio;      /* the front's ends */
	struct fds lasting[2]; /* of a session's pipes: the run's ends, and the front's */
	sd_event_source *notes, *deadline, *memory_event;

	int helper_socket, helper_pidfd;
	sd_event_source *helper_reply;
	size_t mount_count;
	uint64_t fingerprint;

	int proxy_listener; /* -1 without a network */
	struct proxy proxy;
	sd_event_source *proxy_exit;

	unsigned weight;
	uint64_t memory_bytes; /* its cgroup's limit */
	uint64_t placed_bytes; /* of sent files, which the kernel charges to init */
	uint64_t sent_bytes;   /* since then; they may have replaced others */
	uint64_t shortages, outer_shortages_before;
	uint64_t cpu_before_us;     /* by earlier jobs */
	struct cgroup_usage before; /* likewise */
	struct note end;            /* of the latest job */
};

/* The one way in which the layers above hear of a sandbox. The state has already changed. */
typedef void sandbox_listener(struct sandbox *sandbox, enum sandbox_event event,
			      const struct cause *why);
void sandboxes_open(sandbox_listener *listener);

/* `builder` has the profile's plan. `template` may be NULL. */
int sandbox_build(const struct profile *profile, bool for_session, bool own_root, bool to_park,
		  struct builder *builder, const struct template *template, struct sandbox **built);

static inline bool sandbox_is_forked(const struct sandbox *sandbox)
{
	return sandbox->ids.owner_id != sandbox->ids.init_id;
}

static inline bool sandbox_can_go_on(const struct sandbox *sandbox)
{
	return sandbox->state == RESTING || sandbox->state == FROZEN || sandbox->state == CHECKING;
}

/* One that is frozen has its mounts, and is only checked. */
int sandbox_mount(struct sandbox *sandbox, struct shares *shares);

/*
 * Readies it for a job, and fills `outside` with the front's descriptors. `permit` is by today's
 * policy. -EBUSY: it already holds more than the job's memory. -EPIPE: init is gone, as
 * the listener will hear.
 */
int sandbox_claim(struct sandbox *sandbox, const struct permit *permit, uint64_t file_bytes,
		  struct fds *outside);

/* COMMAND_INTERRUPT or COMMAND_ABORT. */
int sandbox_command(struct sandbox *sandbox, enum command_type type);
void sandbox_kill(struct sandbox *sandbox);

/* For one that is overdue with its results: gives the front as long again. */
void sandbox_linger(struct sandbox *sandbox);

/* Its share of the processors, in hundredths of the usual. */
void sandbox_weigh(struct sandbox *sandbox, unsigned weight);

/* What the latest job has used. */
uint64_t sandbox_cpu_us(const struct sandbox *sandbox);
struct cgroup_usage sandbox_usage(struct sandbox *sandbox);
uint64_t sandbox_memory_bytes(const struct sandbox *sandbox);

/* Ends what belonged to the latest job, and keeps the rest for another. */
int sandbox_freeze(struct sandbox *sandbox);

void sandbox_free(struct sandbox *sandbox);
