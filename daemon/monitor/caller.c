#include "monitor/caller.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/outbox.h"
#include "base/tree.h"
#include "host/disposal.h"
#include "host/ids.h"
#include "host/spawn.h"
#include "monitor/audit.h"
#include "monitor/facts.h"

#define FRONT_GRACE_US 5000000
/* For the results of the runs in progress, which a front cannot put off. */
#define FRONT_BYTES_PER_SLOT (16 * MIB)
/* And for the output of the further runs that are admitted while others sleep. */
#define FRONT_BYTES_PER_SLEEPER (4 * MIB)
/* How long a drain waits for the first request of a connection that has only just been made. */
#define FIRST_REQUEST_US 1000000

struct connection {
	uint64_t number; /* first, as the key of a tree */
	TAILQ_ENTRY(connection) link;
	struct caller *caller;
	uint64_t accepted_us;
	struct peer peer;
	struct job_list jobs;
	void *by_ticket;  /* a tree of their asks' tickets */
	unsigned holders; /* the front, until it closes it, and each job */
	bool used;        /* it has asked for a run */
	size_t outlined;  /* its requests that may yet ask for a step */
};

struct caller {
	TAILQ_ENTRY(caller) link;
	struct lane lane;
	id_t front_id;
	int socket, pidfd;
	sd_event_source *asks, *idle;
	struct outbox outbox;
	TAILQ_HEAD(, connection) connections; /* the newest first */
	void *by_number;
	size_t connection_count;
};

static TAILQ_HEAD(, caller) callers = TAILQ_HEAD_INITIALIZER(callers);
static size_t caller_count, connection_count;
static sd_event_source *drain_check;
static bool cut_short;

static void caller_free(struct caller *caller);

static int on_idle(sd_event_source *source UNUSED, uint64_t us UNUSED, void *caller)
{
	caller_free(caller);
	return 0;
}

static void note_use(struct caller *caller)
{
	unwatch(&caller->idle);
	if (caller->connection_count == 0)
		set_timer(&caller->idle, daemon_limit(KEY_IDLE_TIMEOUT) * 1000, on_idle, caller);
}

static void connection_release(struct connection *connection)
{
	if (--connection->holders)
		return;
	peer_free(&connection->peer);
	free(connection);
}

static void connection_close(struct connection *connection)
{
	struct caller *caller = connection->caller;

	connection->peer.gone = true;
	FOR_EACH_SAFE(job, &connection->jobs, connection_link)
		job_abandon(job, true);
	tdelete(connection, &caller->by_number, compare_numbers);
	TAILQ_REMOVE(&caller->connections, connection, link);
	connection_count--;
	caller->connection_count--;
	note_use(caller);
	connection_release(connection);
}

/* Lets the front write what it still has, for a short while. */
static void caller_free(struct caller *caller)
{
	FOR_EACH_SAFE(connection, &caller->connections, link)
		connection_close(connection);
	/* Calls to sessions were only interrupted. */
	FOR_EACH_SAFE(job, &caller->lane.admitted, link)
		job_abandon(job, false);
	lane_close(&caller->lane);
	unwatch(&caller->asks);
	unwatch(&caller->idle);
	outbox_flush(&caller->outbox, -1, sizeof(struct tell));
	close_fd(&caller->socket);
	dispose_of(caller->pidfd, FRONT_GRACE_US, caller->front_id, NO_ID, NO_ID);
	TAILQ_REMOVE(&callers, caller, link);
	caller_count--;
	free(caller);
}

/* A front that does not read is not read from, so it cannot make its outbox grow. */
static void choose_events(struct caller *caller)
{
	sd_event_source_set_io_events(caller->asks,
				      outbox_is_empty(&caller->outbox) ? EPOLLIN : EPOLLOUT);
}

/* Takes over `fds`, which may be NULL. */
static void answer(const struct connection *connection, uint64_t ticket, struct tell *tell,
		   struct fds *fds)
{
	struct caller *caller = connection->caller;

	if (connection->peer.gone) {
		if (fds)
			fds_close(fds);
		return;
	}
	tell->connection = connection->number;
	tell->ticket = ticket;
	outbox_send(&caller->outbox, caller->socket, tell, sizeof(*tell), fds);
	choose_events(caller);
}

static struct job *find_job(const struct connection *connection, uint64_t ticket)
{
	char *found = tree_find(&ticket, &connection->by_ticket, compare_numbers);

	return found ? (struct job *)(found - offsetof(struct job, ask.ticket)) : NULL;
}

static void hear(struct job *job, struct tell *tell, struct fds *fds)
{
	struct connection *connection = job->connection;

	answer(connection, job->ask.ticket, tell, fds);
	if (tell->type == TELL_START)
		return;
	connection->outlined += tell->type == TELL_OUTLINE && !job->ask.follows;
	/* A front that gives a ticket twice can name only the first job by it. */
	if (find_job(connection, job->ask.ticket) == job)
		tdelete(&job->ask.ticket, &connection->by_ticket, compare_numbers);
	TAILQ_REMOVE(&connection->jobs, job, connection_link);
	connection_release(connection);
}

void callers_open(void)
{
	queue_open(hear);
}

static void submit(struct connection *connection, const struct ask *ask)
{
	struct job *job = job_new(&connection->peer, ask);
	/* A caller who connected as the daemon was told to stop could not have known. */
	bool too_late = ask->follows && connection->outlined ? cut_short : connection->used;

	job->connection = connection;
	connection->holders++;
	TAILQ_INSERT_HEAD(&connection->jobs, job, connection_link);
	must(tsearch(&job->ask.ticket, &connection->by_ticket, compare_numbers));
	queue_submit(&connection->caller->lane, job, monitor.draining && too_late);
	connection->used = true;
}

static void send_facts(const struct connection *connection, const struct ask *ask)
{
	struct tell tell = tell_of(TELL_FACTS);
	int file = facts_gather(&connection->peer, ask, connection_count, &tell.cause);

	if (file < 0) {
		tell.type = TELL_REFUSAL;
		audit_refusal(&connection->peer, ask, &tell.cause);
	}
	answer(connection, ask->ticket, &tell, &(struct fds){ file >= 0, { file } });
}

static void stall(struct connection *connection, bool stalled)
{
	peer_stall(&connection->peer, stalled);
	if (!stalled)
		lane_unblock(&connection->caller->lane);
}

static void obey(struct connection *connection, const struct ask *ask)
{
	bool of_job = ask->type == ASK_CANCEL || ask->type == ASK_FINISHED;
	struct job *job = of_job ? find_job(connection, ask->ticket) : NULL;

	if (ask->type == ASK_EXEC)
		submit(connection, ask);
	else if (ask->type < ASK_CANCEL)
		send_facts(connection, ask);
	else if (ask->type == ASK_CANCEL && job && ask->detail)
		job_abandon(job, false);
	else if (ask->type == ASK_CANCEL && job)
		job_cancel(job);
	else if (ask->type == ASK_FINISHED && job)
		job_hear_finished(job, ask->detail);
	else if (ask->type == ASK_REFUSED)
		audit_rebuff(&connection->peer, ask, ask->detail, ask->reason);
	else if (ask->type == ASK_HOLD)
		stall(connection, ask->detail);
	else if (ask->type == ASK_CONCLUDED && connection->outlined)
		connection->outlined--;
	else if (ask->type == ASK_CLOSED)
		connection_close(connection);
}

static int on_front(sd_event_source *source UNUSED, int fd, uint32_t events, void *context)
{
	struct caller *caller = context;
	struct ask ask;

	if (events == EPOLLOUT) {
		outbox_flush(&caller->outbox, fd, sizeof(struct tell));
		choose_events(caller);
		return 0;
	}
	int r = message_receive(fd, &ask, sizeof(ask), NULL, NULL, MSG_DONTWAIT);
	if (r == -EAGAIN)
		return 0;
	if (r < 0 || !ask_is_well_formed(&ask)) {
		log_line("the front of uid %u %s", caller->lane.uid,
			 r == -EPIPE || r == -ECONNRESET ? "died" : "sent nonsense");
		caller_free(caller);
		return 0;
	}
	struct connection *connection =
		tree_find(&ask.connection, &caller->by_number, compare_numbers);
	if (connection)
		obey(connection, &ask);
	return 0;
}

static int start_front(struct caller *caller)
{
	uint64_t bytes = daemon_limit(KEY_FRONT_MEMORY) + load->usual_slots * FRONT_BYTES_PER_SLOT;
	uint64_t more_bytes =
		(MAX(load->slots, load->usual_slots) - load->usual_slots) * FRONT_BYTES_PER_SLEEPER;
	int pair[2];

	TRY(id_lease(&caller->front_id));
	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	auto_close int theirs = pair[1];
	caller->socket = pair[0];
	TRY(caller->pidfd = spawn_jailed(PROGRAM_FRONT, caller->front_id, bytes, more_bytes, theirs,
					 &monitor.policy->front_filter->program, -1));
	watch_fd(&caller->asks, caller->socket, on_front, caller);
	return 0;
}

static int caller_get(uid_t uid, struct caller **found, struct rebuff *why)
{
	struct caller *idle = NULL;

	FOR_EACH_SAFE(caller, &callers, link) {
		*found = caller;
		if (caller->lane.uid != uid) {
			if (!idle && !caller->connection_count)
				idle = caller;
			continue;
		}
		/* A client that saw its front die may be back before we have heard. */
		if (poll(&(struct pollfd){ .fd = caller->socket }, 1, 0) != 1)
			return 0;
		log_line("the front of uid %u died", uid);
		caller_free(caller);
	}
	if (caller_count >= daemon_limit(KEY_MAX_CALLERS)) {
		if (!idle)
			return rebuff(why, BUSY,
				      format("too many users are connected (%s); try again",
					     monitor.policy->daemon[KEY_MAX_CALLERS].rule));
		caller_free(idle);
	}

	struct caller *caller = *found = must(malloc(sizeof(*caller)));
	*caller = (struct caller){ .front_id = NO_ID, .socket = -1, .pidfd = -1 };
	lane_open(&caller->lane, uid);
	TAILQ_INIT(&caller->connections);
	TAILQ_INSERT_TAIL(&callers, caller, link);
	caller_count++;
	int r = start_front(caller);
	if (r >= 0)
		return 0;
	caller_free(caller);
	return rebuff(why, INTERNAL, format("start a front: %s", strerror(-r)));
}

int caller_connect(int *socket, struct peer *peer, struct rebuff *why)
{
	static uint64_t last_number;
	struct tell tell = tell_of(TELL_CONNECTION);
	struct rlimit descriptors = { 0 };
	struct caller *caller;

	/* Each takes up to three of our descriptors, and runs need theirs. */
	getrlimit(RLIMIT_NOFILE, &descriptors);
	if (connection_count >= descriptors.rlim_cur / 4)
		return rebuff(why, BUSY, format("the daemon has too many connections; try again"));
	TRY(caller_get(peer->identity.uid, &caller, why));
	if (caller->connection_count >= daemon_limit(KEY_MAX_CONNECTIONS))
		return rebuff(why, BUSY,
			      format("you have too many connections (%s); close one",
				     monitor.policy->daemon[KEY_MAX_CONNECTIONS].rule));

	struct connection *connection = must(malloc(sizeof(*connection)));
	*connection = (struct connection){ .caller = caller,
					   .number = ++last_number,
					   .accepted_us = now_us(),
					   .peer = *peer,
					   .holders = 1 };
	peer_pin(*socket, &connection->peer);
	TAILQ_INIT(&connection->jobs);
	TAILQ_INSERT_HEAD(&caller->connections, connection, link);
	must(tsearch(connection, &caller->by_number, compare_numbers));
	caller->connection_count++;
	connection_count++;
	note_use(caller);
	answer(connection, 0, &tell, &(struct fds){ 1, { take_fd(socket) } });
	return 0;
}

static int wake_up(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context UNUSED)
{
	return 0;
}

static bool is_done(const struct caller *caller)
{
	if (caller->lane.held.queued || caller->lane.held.admitted ||
	    (!cut_short && !outbox_is_empty(&caller->outbox)))
		return false;
	FOR_EACH_SAFE(connection, &caller->connections, link) {
		uint64_t age_us = now_us() - connection->accepted_us;

		if (connection->outlined && !cut_short)
			return false;
		if (!connection->used && age_us < FIRST_REQUEST_US) {
			set_timer(&drain_check, FIRST_REQUEST_US - age_us, wake_up, NULL);
			return false;
		}
	}
	return true;
}

bool callers_dismiss(void)
{
	FOR_EACH_SAFE(caller, &callers, link)
		if (is_done(caller))
			caller_free(caller);
	return TAILQ_EMPTY(&callers);
}

void callers_cut_short(void)
{
	struct cause why;

	because(&why, CAUSE_STOPPING, "");
	FOR_EACH_SAFE(caller, &callers, link) {
		FOR_EACH_SAFE(connection, &caller->connections, link)
			connection->used = true;
		FOR_EACH_SAFE(job, &caller->lane.queued, link)
			job_refuse(job, &why);
		FOR_EACH_SAFE(job, &caller->lane.admitted, link)
			job_kill(job, STATUS_CANCELLED);
	}
	cut_short = true;
}
