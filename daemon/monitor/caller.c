#include "monitor/caller.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "monitor/audit.h"
#include "monitor/ids.h"
#include "monitor/queue.h"
#include "monitor/remains.h"
#include "monitor/report.h"

#define FRONT_GRACE_US 5000000
/* For the results of the runs in progress, which a front cannot put off. */
#define FRONT_BYTES_PER_SLOT (16 * MIB)

struct caller_list callers = TAILQ_HEAD_INITIALIZER(callers);
static size_t caller_count, connection_count;

size_t connections_count(void)
{
	return connection_count;
}

static int on_idle(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	caller_free(context);
	return 0;
}

void connection_release(struct connection *connection)
{
	if (--connection->holders)
		return;
	peer_free(&connection->peer);
	free(connection);
}

static void connection_close(struct connection *connection)
{
	struct caller *caller = connection->caller;

	connection->closed = true;
	runs_abandon(caller, true);
	TAILQ_REMOVE(&caller->connections, connection, link);
	connection_count--;
	if (--caller->connection_count == 0)
		set_timer(&caller->idle, daemon_limit(KEY_IDLE_TIMEOUT) * 1000, on_idle, caller);
	connection_release(connection);
}

void caller_free(struct caller *caller)
{
	FOR_EACH_SAFE(connection, &caller->connections, link)
		connection_close(connection);
	runs_abandon(caller, false);
	unwatch(&caller->asks);
	unwatch(&caller->idle);
	outbox_flush(&caller->outbox, -1, sizeof(struct tell));
	close_fd(&caller->socket);
	remains_dispose(caller->pidfd, FRONT_GRACE_US, caller->front_id, NO_ID, NO_ID);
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

void caller_tell(const struct connection *connection, uint64_t ticket, struct tell *tell,
		 struct fds *fds)
{
	struct caller *caller = connection->caller;

	if (connection->closed) {
		if (fds)
			fds_close(fds);
		return;
	}
	tell->connection = connection->number;
	tell->ticket = ticket;
	outbox_send(&caller->outbox, caller->socket, tell, sizeof(*tell), fds);
	choose_events(caller);
}

void caller_refuse(const struct connection *connection, const struct ask *ask,
		   const struct refusal *why, int errors_fd)
{
	struct tell tell = tell_of(TELL_REFUSAL);

	tell.refusal.code = why->code;
	FORMAT(tell.refusal.message, "%s", why->message);
	audit_refusal(&connection->peer, ask, why->code);
	caller_tell(connection, ask->ticket, &tell, &(struct fds){ errors_fd >= 0, { errors_fd } });
}

static void obey(struct connection *connection, const struct ask *ask)
{
	switch ((enum ask_type)ask->type) {
	case ASK_EXEC:
		queue_submit(connection, ask);
		connection->used = true;
		break;
	case ASK_INFO:
	case ASK_POLICY:
	case ASK_STATUS:
	case ASK_SESSION_LIST:
	case ASK_SESSION_CLOSE:
		report_send(connection, ask);
		break;
	case ASK_CANCEL:
	case ASK_FINISHED:
		run_hear_front(queue_find(connection, ask->ticket), ask);
		break;
	case ASK_REFUSED:
		audit_refusal(&connection->peer, ask, ask->detail);
		break;
	case ASK_HOLD:
		connection->held = ask->detail;
		break;
	case ASK_CLOSED:
		connection_close(connection);
		break;
	}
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
		log_line("the front of uid %u %s", caller->uid,
			 r == -EPIPE || r == -ECONNRESET ? "died" : "sent nonsense");
		caller_free(caller);
		return 0;
	}
	FOR_EACH_SAFE(connection, &caller->connections, link) {
		if (connection->number == ask.connection) {
			obey(connection, &ask);
			break;
		}
	}
	return 0;
}

static int start_front(struct caller *caller)
{
	int pair[2];

	TRY(id_lease(&caller->front_id));
	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	auto_close int theirs = pair[1];
	caller->socket = pair[0];
	TRY(caller->pidfd = spawn_helper(monitor.front_program_fd, "snipd-front", caller->front_id,
					 daemon_limit(KEY_FRONT_MEMORY) +
						 queue_slots() * FRONT_BYTES_PER_SLOT,
					 theirs, monitor.policy->front_filter, -1));
	watch_fd(&caller->asks, caller->socket, on_front, caller);
	return 0;
}

static int caller_get(uid_t uid, struct caller **found, struct refusal *why)
{
	struct caller *idle = NULL;

	FOR_EACH_SAFE(caller, &callers, link) {
		*found = caller;
		if (caller->uid != uid) {
			idle = idle || caller->connection_count ? idle : caller;
			continue;
		}
		/* A client that saw its front die may be back before we have heard. */
		if (poll(&(struct pollfd){ .fd = caller->socket }, 1, 0) != 1)
			return 0;
		log_line("the front of uid %u died", uid);
		caller_free(caller);
	}
	if (caller_count >= daemon_limit(KEY_MAX_CALLERS) && !idle)
		return refuse(why, BUSY, "too many users are connected (%s); try again",
			      monitor.policy->daemon[KEY_MAX_CALLERS].rule);
	if (caller_count >= daemon_limit(KEY_MAX_CALLERS))
		caller_free(idle);

	struct caller *caller = *found = must(malloc(sizeof(*caller)));
	*caller = (struct caller){ .uid = uid, .front_id = NO_ID, .socket = -1, .pidfd = -1 };
	TAILQ_INIT(&caller->connections);
	TAILQ_INIT(&caller->queued);
	TAILQ_INIT(&caller->admitted);
	TAILQ_INSERT_TAIL(&callers, caller, link);
	caller_count++;
	int r = start_front(caller);
	if (r >= 0)
		return 0;
	caller_free(caller);
	return refuse(why, INTERNAL, "start a front: %s", strerror(-r));
}

int caller_connect(int *socket, struct peer *peer, struct refusal *why)
{
	static uint64_t last_number;
	struct rlimit descriptors = { 0 };
	struct caller *caller;

	/* Each takes up to three of our descriptors, and runs need theirs. */
	getrlimit(RLIMIT_NOFILE, &descriptors);
	if (connection_count >= descriptors.rlim_cur / 4)
		return refuse(why, BUSY, "the daemon has too many connections; try again");
	TRY(caller_get(peer->identity.uid, &caller, why));
	if (caller->connection_count >= daemon_limit(KEY_MAX_CONNECTIONS))
		return refuse(why, BUSY, "you have too many connections (%s); close one",
			      monitor.policy->daemon[KEY_MAX_CONNECTIONS].rule);

	struct connection *connection = must(malloc(sizeof(*connection)));
	*connection = (struct connection){ .caller = caller,
					   .number = ++last_number,
					   .accepted_us = now_us(),
					   .peer = *peer,
					   .holders = 1 };
	peer_pin(*socket, &connection->peer);
	/* The newest first, as most connections are short. */
	TAILQ_INSERT_HEAD(&caller->connections, connection, link);
	caller->connection_count++;
	connection_count++;
	unwatch(&caller->idle);

	struct tell tell = tell_of(TELL_CONNECTION);
	caller_tell(connection, 0, &tell, &(struct fds){ 1, { take_fd(socket) } });
	return 0;
}
