#include "monitor/session.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/json_write.h"
#include "base/units.h"
#include "monitor/ids.h"
#include "monitor/ledger.h"
#include "monitor/queue.h"
#include "sandbox/cgroup.h"

/* Beyond this, a caller's oldest lost session is forgotten, and its next call is `new`. */
#define MAX_LOST_PER_CALLER 256

struct session {
	TAILQ_ENTRY(session) link;
	uid_t uid;
	char name[NAME_SIZE];
	const char *lost; /* the reason; a lost session holds nothing once its call is over */

	/* As it was opened. */
	struct ask ask;
	struct identity opener;
	int root_fd; /* the opener's, held so that its mount id is not reused */
	struct policy *policy;
	struct permit permit;

	struct box *box; /* NULL while a run has it */
	struct run *run;
	sd_event_source *expiry;
	uint64_t calls, opened_us, used_us, tasks_refused;
};

static TAILQ_HEAD(, session) sessions = TAILQ_HEAD_INITIALIZER(sessions);
static uint64_t reserved_bytes;

uint64_t sessions_bytes(void)
{
	return reserved_bytes;
}

uint64_t sessions_bytes_of(uid_t uid)
{
	uint64_t bytes = 0;

	FOR_EACH_SAFE(session, &sessions, link)
		if (session->uid == uid && !session->lost)
			bytes += session->permit.memory_bytes;
	return bytes;
}

static struct session *find(uid_t uid, const char *name)
{
	if (*name)
		FOR_EACH_SAFE(session, &sessions, link)
			if (session->uid == uid && same(session->name, name))
				return session;
	return NULL;
}

static struct session *add(uid_t uid, const char *name)
{
	struct session *session = must(calloc(1, sizeof(*session)));

	session->uid = uid;
	session->root_fd = -1;
	FORMAT(session->name, "%s", name);
	TAILQ_INSERT_TAIL(&sessions, session, link);
	return session;
}

static void remember_lost(uid_t uid, const char *name)
{
	add(uid, name)->lost = "the daemon was restarted";
}

int sessions_open(const char *socket_path)
{
	return ledger_open(socket_path, remember_lost);
}

static int save(void)
{
	auto_buffer struct buffer names = { 0 };

	FOR_EACH_SAFE(session, &sessions, link)
		ledger_add(&names, session->uid, session->name);
	return ledger_write(&names);
}

static void release(struct session *session)
{
	if (session->policy)
		reserved_bytes -= session->permit.memory_bytes;
	unwatch(&session->expiry);
	close_fd(&session->root_fd);
	box_free(session->box);
	policy_unref(session->policy);
	free(session->opener.groups);
	session->box = NULL;
	session->policy = NULL;
	session->opener.groups = NULL;
}

static void forget(struct session *session)
{
	release(session);
	TAILQ_REMOVE(&sessions, session, link);
	free(session);
	save();
}

/* May free the session, if it has a call in progress. */
static void lose(struct session *session, const char *reason)
{
	session->lost = reason;
	if (session->run)
		run_kill(session->run, STATUS_CANCELLED);
	else
		release(session);
}

static int on_expiry(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct session *session = context;
	uint64_t lifetime_ms = session->permit.profile->values[KEY_SESSION_LIFETIME].number;

	lose(session, now_us() - session->opened_us >= lifetime_ms * 1000
			      ? "it reached its session_lifetime"
			      : "it was unused for longer than session_idle");
	return 0;
}

static void set_expiry(struct session *session)
{
	const struct value *values = session->permit.profile->values;
	uint64_t end_us = MIN(session->used_us + values[KEY_SESSION_IDLE].number * 1000,
			      session->opened_us + values[KEY_SESSION_LIFETIME].number * 1000);
	uint64_t now = now_us();

	set_timer(&session->expiry, MAX(end_us, now) - now, on_expiry, session);
}

static void on_note_between_calls(struct box *box, const struct note *note UNUSED)
{
	lose(box->holder, "its runtime ended");
}

static const struct run *waiting_for(const struct caller *caller, const char *name)
{
	FOR_EACH_SAFE(run, &caller->queued, link)
		if (same(run->ask.session, name))
			return run;
	return NULL;
}

void session_fill_in(const struct caller *caller, struct ask *ask)
{
	if (!*ask->session)
		return;

	const struct session *session = find(caller->uid, ask->session);
	const struct run *opening = session ? NULL : waiting_for(caller, ask->session);
	if (!opening && (!session || session->lost))
		return;
	const struct ask *first = opening ? &opening->ask : &session->ask;
	if (!*ask->tier)
		FORMAT(ask->tier, "%s", first->tier);
	if (!*ask->workspace)
		FORMAT(ask->workspace, "%s", first->workspace);
	if (!*ask->database && !*ask->database_path) {
		FORMAT(ask->database, "%s", first->database);
		FORMAT(ask->database_path, "%s", first->database_path);
	}
	ask->memory_mb = ask->memory_mb ?: first->memory_mb;
}

bool session_is_open(uid_t uid, const char *name)
{
	return find(uid, name) != NULL;
}

bool session_is_busy(uid_t uid, const char *name)
{
	const struct session *session = find(uid, name);

	return session && session->run;
}

static int check_agreement(const struct session *session, const struct run *run,
			   struct refusal *why)
{
	const struct ask *was = &session->ask, *now = &run->ask;
	char memory[2][32];
	const char *const kept[][3] = {
		{ "language", session->permit.profile->language->name,
		  run->permit.profile->language->name },
		{ "tier", was->tier, now->tier },
		{ "workspace", was->workspace, now->workspace },
		{ "database", was->database, now->database },
		{ "database", was->database_path, now->database_path },
		{ "memory_mb", FORMAT(memory[0], "%" PRIu64, was->memory_mb),
		  FORMAT(memory[1], "%" PRIu64, now->memory_mb ?: was->memory_mb) },
	};

	for (size_t i = 0; i < COUNT(kept); i++)
		if (!same(kept[i][1], kept[i][2]))
			return refuse(why, BAD_REQUEST,
				      "session '%s' was opened with %s %.200s, not %.200s; close "
				      "it, or use another name",
				      session->name, kept[i][0],
				      *kept[i][1] ? kept[i][1] : "(none)",
				      *kept[i][2] ? kept[i][2] : "(none)");
	/* The same uid in a container must gain nothing of the host. */
	if (*was->workspace && !peer_has_root(&run->connection->peer, session->root_fd))
		return refuse(why, FORBIDDEN,
			      "session '%s' has a workspace from another mount namespace or root "
			      "directory than yours",
			      session->name);
	return 0;
}

static int make_room(const struct run *run, struct refusal *why)
{
	const struct value *values = run->permit.profile->values;
	const struct caller *caller = run->connection->caller;
	uint64_t count = 1, lost = 0;
	uint64_t bytes = sessions_bytes_of(caller->uid) + run->permit.memory_bytes;
	uint64_t most_bytes = MIN(values[KEY_SESSION_MEMORY].number, run->permit.memory_quota);
	struct session *oldest_lost = NULL;

	FOR_EACH_SAFE(session, &sessions, link) {
		if (session->uid != caller->uid)
			continue;
		count += !session->lost;
		if (session->lost && !session->run && lost++ == 0)
			oldest_lost = session;
	}
	if (lost >= MAX_LOST_PER_CALLER)
		forget(oldest_lost);
	if (count > values[KEY_MAX_SESSIONS].number)
		return refuse(why, FORBIDDEN, "you may have %" PRIu64 " sessions (%s); close one",
			      values[KEY_MAX_SESSIONS].number, values[KEY_MAX_SESSIONS].rule);
	if (bytes > most_bytes)
		return refuse(why, FORBIDDEN,
			      "your sessions may have %s of memory in all (%s); close one, or "
			      "lower memory_mb",
			      size_text(most_bytes).text,
			      most_bytes == values[KEY_SESSION_MEMORY].number
				      ? values[KEY_SESSION_MEMORY].rule
				      : "your quota");
	/* The rest is for runs, which would otherwise wait until a session expired. */
	if (reserved_bytes && reserved_bytes + run->permit.memory_bytes > queue_memory_bytes() / 2)
		return refuse(why, BUSY,
			      "sessions hold all the memory that there is for them; try again");
	return 0;
}

static int open_session(struct run *run, struct refusal *why)
{
	const struct peer *peer = &run->connection->peer;
	size_t groups_size = peer->identity.group_count * sizeof(gid_t);

	TRY(make_room(run, why));
	struct session *session = run->session = add(peer->identity.uid, run->ask.session);
	session->run = run;
	session->ask = (struct ask){ .memory_mb = howmany(run->permit.memory_bytes, MIB) };
#define KEEP(field) memcpy(session->ask.field, run->ask.field, sizeof(run->ask.field))
	KEEP(session), KEEP(language), KEEP(tier), KEEP(workspace), KEEP(database),
		KEEP(database_path);
	session->opener = peer->identity;
	session->opener.groups =
		memcpy(must(malloc(groups_size + 1)), peer->identity.groups, groups_size);
	if (*run->ask.workspace)
		session->root_fd = fcntl(peer->root_fd, F_DUPFD_CLOEXEC, 0);
	session->policy = policy_ref(run->policy);
	session->permit = run->permit;
	session->opened_us = session->used_us = now_us();
	reserved_bytes += session->permit.memory_bytes;

	int r = save();
	return r < 0 ? refuse(why, INTERNAL, "note the session beside the socket: %s", strerror(-r))
		     : 0;
}

int session_begin_call(struct run *run, struct refusal *why)
{
	struct session *session = find(run->connection->caller->uid, run->ask.session);

	if (!session)
		return open_session(run, why);
	if (session->lost) {
		run->lost_before = session->lost;
		forget(session);
		return 0;
	}
	TRY(check_agreement(session, run, why));
	unwatch(&session->expiry);
	session->run = run;
	run->session = session;
	run->permit.memory_bytes = session->permit.memory_bytes;
	run->box = session->box;
	run->intact = true;
	session->box = NULL;
	return 0;
}

void session_name_code(const struct run *run, struct terms *terms)
{
	if (run->session)
		FORMAT(terms->code_file, "call-%" PRIu64 "%s", run->session->calls + 1,
		       strchr(run->permit.profile->code_file, '.'));
}

void session_judge(const struct run *run, struct verdict *verdict)
{
	const struct session *session = find(run->connection->caller->uid, run->ask.session);

	if (!run->permit.session)
		return;
	/* A call that was cancelled in the queue has changed nothing. */
	if (!session || session->lost || (run->session && !run->intact))
		verdict->session = SESSION_LOST;
	else
		verdict->session = session->calls ? SESSION_KEPT : SESSION_NEW;
}

bool session_count_refused_tasks(const struct run *run, uint64_t total)
{
	uint64_t before = run->session ? run->session->tasks_refused : 0;

	if (run->session)
		run->session->tasks_refused = MAX(before, total);
	return total > before;
}

void session_end_call(struct run *run)
{
	struct session *session = run->session;

	if (!session)
		return;
	run->session = NULL;
	session->run = NULL;
	session->calls += run->state >= RUN_RUNNING;
	session->used_us = now_us();
	if (run->intact && !session->lost &&
	    cgroup_freeze(id_cgroup(run->box->run_id).text, true) == 0) {
		session->box = run->box;
		session->box->listener = on_note_between_calls;
		session->box->holder = session;
		box_expect(session->box, false);
		run->box = NULL;
		set_expiry(session);
		return;
	}
	/* A caller who has not read of the loss hears of it with the next call. */
	bool told = run->told_lost && !run->connection->closed &&
		    !waiting_for(run->connection->caller, session->name);
	if (told || session->calls == 0)
		forget(session);
	else
		lose(session, session->lost ?: "an earlier call ended it");
}

bool session_close(uid_t uid, const char *name)
{
	struct session *session = find(uid, name);

	if (session && session->run)
		lose(session, "it was closed");
	else if (session)
		forget(session);
	return session != NULL;
}

void sessions_list(struct buffer *out, uid_t uid)
{
	json_add_raw(out, "sessions", "[");
	FOR_EACH_SAFE(session, &sessions, link) {
		const struct ask *ask = &session->ask;

		if (session->uid != uid)
			continue;
		json_add_raw(out, NULL, "{");
		json_add_text(out, "name", session->name);
		json_add_text(out, "state",
			      session->lost  ? "lost"
			      : session->run ? "running"
					     : "idle");
		if (*ask->language) {
			json_add_text(out, "language", ask->language);
			json_add_text(out, "tier", ask->tier);
			if (*ask->workspace)
				json_add_text(out, "workspace", ask->workspace);
			if (*ask->database || *ask->database_path)
				json_add_text(out, "database",
					      *ask->database ? ask->database : ask->database_path);
			json_add_number(out, "memory_mb", ask->memory_mb);
			json_add_number(out, "calls", session->calls);
			json_add_ms(out, "age_ms", now_us() - session->opened_us);
			json_add_ms(out, "idle_ms", session->run ? 0 : now_us() - session->used_us);
		}
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}

void sessions_recheck(void)
{
	FOR_EACH_SAFE(session, &sessions, link) {
		struct peer opener = { .identity = session->opener }; /* whose view was pinned */
		struct refusal why;
		struct permit permit;

		if (session->lost)
			continue;
		if (permit_check(monitor.policy, &opener, &session->ask, queue_memory_bytes(),
				 &permit, &why) < 0 ||
		    !permit_same_rights(&session->permit, &permit)) {
			lose(session, "a new policy changed its rights");
			continue;
		}
		permit.memory_bytes = session->permit.memory_bytes;
		session->permit = permit;
		policy_unref(session->policy);
		session->policy = policy_ref(monitor.policy);
		if (!session->run)
			set_expiry(session);
	}
}

void sessions_drop(void)
{
	FOR_EACH_SAFE(session, &sessions, link)
		lose(session, "the daemon stopped");
}
