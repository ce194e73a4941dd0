#include "monitor/session.h"

#include <fcntl.h>

#include "host/ledger.h"
#include "host/lookup.h"
#include "policy/change.h"
#include "policy/checkpoints.h"
#include "wire/facts.h"

/* Beyond this, a caller's oldest lost session is forgotten, and its next call is `new`. */
#define MAX_LOST_PER_CALLER 256
/* A default limit is halved to fit, but no further than this. */
#define LEAST_SHRUNK_BYTES (512 * MIB)

static TAILQ_HEAD(, session) sessions = TAILQ_HEAD_INITIALIZER(sessions);
static LIST_HEAD(, session) buckets[251]; /* by uid, so that the scheduler need not walk them all */
static uint64_t reserved_bytes;
static sandbox_listener *listener;

uint64_t sessions_bytes(void)
{
	return reserved_bytes;
}

uint64_t sessions_bytes_of(uid_t uid)
{
	const struct session *session;
	uint64_t bytes = 0;

	LIST_FOREACH(session, &buckets[uid % COUNT(buckets)], bucket_link)
		if (session->uid == uid && !session->lost)
			bytes += permit_limit(&session->permit, memory_mb);
	return bytes;
}

struct session *session_find(uid_t uid, const char *name)
{
	struct session *session;

	if (*name)
		LIST_FOREACH(session, &buckets[uid % COUNT(buckets)], bucket_link)
			if (session->uid == uid && same(session->ask.session, name))
				return session;
	return NULL;
}

static struct session *add(uid_t uid, const char *name)
{
	struct session *session = must(calloc(1, sizeof(*session)));

	session->uid = uid;
	session->root_fd = -1;
	FORMAT(session->ask.session, "%s", name);
	TAILQ_INSERT_TAIL(&sessions, session, link);
	LIST_INSERT_HEAD(&buckets[uid % COUNT(buckets)], session, bucket_link);
	return session;
}

static void remember_lost(uid_t uid, const char *name)
{
	add(uid, name)->lost = CAUSE_LOST_TO_RESTART;
}

int sessions_recall(const char *socket_path)
{
	return ledger_open(socket_path, remember_lost);
}

static int save(void)
{
	auto_buffer struct buffer names = { 0 };

	FOR_EACH_SAFE(session, &sessions, link)
		ledger_add(&names, session->uid, session->ask.session);
	return ledger_write(&names);
}

static void reserve(struct session *session, uint64_t bytes)
{
	reserved_bytes += bytes - session->reserved_bytes;
	session->reserved_bytes = bytes;
}

static void release(struct session *session)
{
	reserve(session, session->used_bytes = 0);
	unwatch(&session->expiry);
	close_fd(&session->root_fd);
	sandbox_free(session->sandbox);
	policy_unref(session->permit.policy);
	free(session->opener.groups);
	session->sandbox = NULL;
	session->permit = (struct permit){ 0 };
	session->opener.groups = NULL;
}

static void forget(struct session *session)
{
	release(session);
	TAILQ_REMOVE(&sessions, session, link);
	LIST_REMOVE(session, bucket_link);
	free(session);
	save();
}

/* May free the session, if it has a call in progress. */
static void lose(struct session *session, enum cause_type why)
{
	session->lost = why;
	if (session->busy)
		listener(session->sandbox, SESSION_ENDED, NULL);
	else
		release(session);
}

static void hear(struct sandbox *sandbox, enum sandbox_event event, const struct cause *why)
{
	if (sandbox->job)
		listener(sandbox, event, why);
	else
		lose(sandbox->session, CAUSE_LOST_TO_RUNTIME);
}

void sessions_open(sandbox_listener *given)
{
	listener = given;
	pools_open(hear);
}

static int on_expiry(sd_event_source *source, uint64_t us, void *context);

/* Loses an idle session whose time is up, and otherwise looks again when it will be. */
static void check_expiry(struct session *session)
{
	const struct value *values = session->permit.profile->values;
	uint64_t death_us = session->opened_us + values[KEY_SESSION_LIFETIME].number * 1000;
	uint64_t end_us = MIN(session->used_us + values[KEY_SESSION_IDLE].number * 1000, death_us);
	uint64_t now = now_us();

	if (now < end_us)
		set_timer(&session->expiry, end_us - now, on_expiry, session);
	else
		lose(session, now >= death_us ? CAUSE_LOST_TO_LIFETIME : CAUSE_LOST_TO_IDLENESS);
}

static int on_expiry(sd_event_source *source UNUSED, uint64_t us UNUSED, void *session)
{
	check_expiry(session);
	return 0;
}

static int check_agreement(const struct session *session, const struct peer *peer,
			   const struct ask *given, const struct permit *permit, struct cause *why)
{
	const struct ask *was = &session->ask;
	const char *before = session->permit.profile->language->name;

	if (!same(before, permit->profile->language->name))
		return because(why, CAUSE_SESSION_DIFFERS, was->session, "language", before,
			       permit->profile->language->name);
	FOR_EACH_FIELD(field)
		if (field->kept && !same(ask_text(was, field), ask_text(given, field)))
			return because(why, CAUSE_SESSION_DIFFERS, was->session, field->name,
				       ask_text(was, field), ask_text(given, field));
	if (given->memory_mb && given->memory_mb < was->memory_mb)
		return because(why, CAUSE_LESS_MEMORY, was->session, DECIMAL(was->memory_mb));
	if (given->background && !was->background)
		return because(why, CAUSE_SESSION_DIFFERS, was->session, "background", "false",
			       "true");
	/* The same uid in a container must gain nothing of the host. */
	if (session->permit.workspace && !peer_has_root(peer, session->root_fd))
		return because(why, CAUSE_SESSION_OF_OTHER_VIEW, was->session);
	return 0;
}

/* The most by which one caller's sessions have grown past `share` since they opened. */
static uint64_t worst_excess(uint64_t share)
{
	uint64_t most = share;

	FOR_EACH_SAFE(session, &sessions, link) {
		uint64_t used = 0;

		if (session->used_bytes)
			FOR_EACH_SAFE(other, &sessions, link)
				used += other->uid == session->uid ? other->used_bytes : 0;
		most = MAX(most, used);
	}
	return most - share;
}

static bool drafts(const struct permit *permit)
{
	return permit->profile->values[KEY_WORKSPACE].number == ACCESS_DRAFT;
}

/* What all sessions but one take. */
struct others {
	uint64_t used_bytes;
	uint64_t own_count, own_bytes; /* of the same caller */
	/* For `session_memory`. Drafts are apart, as one would fill another tier's. */
	uint64_t alike_bytes;
};

static struct others others_beside(uid_t uid, const struct session *except,
				   const struct permit *permit)
{
	struct others others = { 0 };

	FOR_EACH_SAFE(session, &sessions, link) {
		if (session == except)
			continue;
		others.used_bytes += session->used_bytes;
		if (session->uid != uid || session->lost)
			continue;
		others.own_count++;
		others.own_bytes += permit_limit(&session->permit, memory_mb);
		if (drafts(&session->permit) == drafts(permit))
			others.alike_bytes += permit_limit(&session->permit, memory_mb);
	}
	return others;
}

uint64_t session_most_bytes(const struct session *session, const struct permit *permit)
{
	uint64_t all = permit->profile->values[KEY_SESSION_MEMORY].number;
	struct others others = others_beside(session->uid, session, permit);

	return MIN(all - MIN(all, others.alike_bytes),
		   permit->memory_quota - MIN(permit->memory_quota, others.own_bytes));
}

/* For a new session, or for one that is `growing`. */
static int check_room(uid_t uid, const struct session *growing, const struct permit *permit,
		      uint64_t machine_bytes, struct cause *why)
{
	const struct value *most = &permit->profile->values[KEY_MAX_SESSIONS];
	const struct value *memory = &permit->profile->values[KEY_SESSION_MEMORY];
	struct others others = others_beside(uid, growing, permit);
	uint64_t used = others.used_bytes, own = others.own_bytes;
	uint64_t bytes = permit_limit(permit, memory_mb);

	if (others.own_count >= most->number)
		return because(why, CAUSE_TOO_MANY_SESSIONS, DECIMAL(most->number), most->rule);
	if (own + bytes > permit->memory_quota)
		return because(why, CAUSE_OVER_SESSION_MEMORY, DECIMAL(permit->memory_quota), "");
	if (others.alike_bytes + bytes > memory->number)
		return because(why, CAUSE_OVER_SESSION_MEMORY, DECIMAL(memory->number),
			       memory->rule);
	/*
	 * Half of the memory is for runs, which would otherwise wait until a session expired. One
	 * caller's sessions leave room for another's, and could not grow to fill the machine.
	 */
	uint64_t budget = machine_bytes / 2;
	if (!own && used + bytes > budget)
		used -= worst_excess(budget - LEFT_FOR_OTHERS(budget));
	if ((used && used + bytes > budget) ||
	    (own && own + bytes > machine_bytes - LEFT_FOR_OTHERS(machine_bytes)) ||
	    (own && used + bytes > budget - LEFT_FOR_OTHERS(budget)))
		return because(why, CAUSE_SESSIONS_FULL, "");
	return 0;
}

static void limit_lost(uid_t uid)
{
	struct session *oldest = NULL;
	size_t count = 0;

	FOR_EACH_SAFE(session, &sessions, link)
		if (session->uid == uid && session->lost && !session->busy && count++ == 0)
			oldest = session;
	if (count >= MAX_LOST_PER_CALLER)
		forget(oldest);
}

static int open_session(const struct peer *peer, const struct ask *ask, const struct permit *permit,
			struct session **opened, struct cause *why)
{
	size_t groups_size = peer->identity.group_count * sizeof(gid_t);
	struct session *session = add(peer->identity.uid, ask->session);

	limit_lost(session->uid);
	FORMAT(session->ask.language, "%s", ask->language);
	session->ask.memory_mb = howmany(permit_limit(permit, memory_mb), MIB);
	session->ask.background = ask->background;
	ask_inherit(&session->ask, ask);
	session->opener = peer->identity;
	session->opener.groups =
		memcpy(must(malloc(groups_size + 1)), peer->identity.groups, groups_size);
	if (permit->workspace)
		session->root_fd = fcntl(peer->root_fd, F_DUPFD_CLOEXEC, 0);
	session->permit = *permit;
	policy_ref(permit->policy);
	session->opened_us = session->used_us = now_us();

	int r = save();
	r = r < 0 ? step_failed(why, "note the session beside the socket", r)
		  : pool_take(permit, false, &session->sandbox, why);
	if (r < 0) {
		forget(session);
		return r;
	}
	session->sandbox->background = ask->background;
	session->sandbox->session = *opened = session;
	return 0;
}

/* A large default, such as a draft's, gives way on a machine that has no room for it. */
static void shrink_to_fit(uid_t uid, struct permit *permit, uint64_t machine_bytes)
{
	uint64_t *bytes = &permit_limit(permit, memory_mb);
	struct cause why;

	while (*bytes > LEAST_SHRUNK_BYTES &&
	       check_room(uid, NULL, permit, machine_bytes, &why) < 0 &&
	       why.type != CAUSE_TOO_MANY_SESSIONS)
		*bytes = MAX(*bytes / MIB / 2 * MIB, LEAST_SHRUNK_BYTES);
}

int session_enter(const struct peer *peer, const struct ask *ask, struct permit *permit,
		  uint64_t machine_bytes, struct session **entered, struct cause *why)
{
	struct session *session = session_find(peer->identity.uid, ask->session);

	if (session && session->lost) {
		because(why, session->lost, ask->session);
		forget(session);
		return -ESTALE;
	}
	if (session)
		TRY(check_agreement(session, peer, ask, permit, why));
	TRY(checkpoints_check(session ? session->checkpoints : "", ask, permit->profile, why));
	if (!session && !ask->memory_mb)
		shrink_to_fit(peer->identity.uid, permit, machine_bytes);
	if (!session || ask->memory_mb > session->ask.memory_mb)
		TRY(check_room(peer->identity.uid, session, permit, machine_bytes, why));
	if (!session)
		TRY(open_session(peer, ask, permit, &session, why));
	if (ask->memory_mb > session->ask.memory_mb) {
		session->ask.memory_mb = ask->memory_mb;
		permit_limit(&session->permit, memory_mb) = permit_limit(permit, memory_mb);
	}
	unwatch(&session->expiry);
	session->busy = true;
	permit_limit(permit, memory_mb) = permit_limit(&session->permit, memory_mb);
	reserve(session, permit_limit(permit, memory_mb));
	*entered = session;
	return 0;
}

void session_leave(struct session *session, bool ran, bool heard)
{
	session->busy = false;
	session->calls += ran;
	session->used_us = now_us();
	if (!session->lost && sandbox_freeze(session->sandbox) == 0) {
		struct sandbox *sandbox = session->sandbox;
		uint64_t bytes = sandbox->background ? UINT64_MAX : sandbox_memory_bytes(sandbox);

		if (sandbox->end.type == NOTE_ENDED)
			FORMAT(session->checkpoints, "%s", sandbox->end.checkpoints);
		/* All that its caller has in the background weighs no more than one run. */
		if (sandbox->background)
			sandbox_weigh(
				sandbox,
				MAX(100 / session->permit.profile->values[KEY_MAX_SESSIONS].number,
				    1));
		session->used_bytes = MIN(bytes, session->reserved_bytes);
		reserve(session, session->used_bytes);
		check_expiry(session);
	} else if (heard || session->calls == 0) {
		forget(session);
	} else {
		lose(session, session->lost ?: CAUSE_LOST_TO_CALL);
	}
}

bool session_close(uid_t uid, const char *name, bool by_root)
{
	struct session *session = session_find(uid, name);

	if (session && (session->busy || by_root))
		lose(session, by_root ? CAUSE_LOST_TO_ROOT : CAUSE_LOST_TO_CLOSE);
	else if (session)
		forget(session);
	return session != NULL;
}

void sessions_add_facts(struct buffer *facts, uid_t uid)
{
	FOR_EACH_SAFE(session, &sessions, link) {
		const struct ask *ask = &session->ask;
		enum session_stage stage = session->lost   ? SESSION_IS_LOST
					   : session->busy ? SESSION_IS_RUNNING
							   : SESSION_IS_IDLE;

		if (session->uid == uid || uid == NO_ID)
			row_add(facts, FACT_SESSION, DECIMAL(session->uid), ask->session,
				DECIMAL(stage), ask->language, ask->tier, ask->workspace,
				*ask->database ? ask->database : ask->database_path,
				DECIMAL(ask->memory_mb), DECIMAL(session->calls),
				DECIMAL(now_us() - session->opened_us),
				DECIMAL(session->busy ? 0 : now_us() - session->used_us),
				DECIMAL(session->sandbox ? sandbox_memory_bytes(session->sandbox)
							 : 0),
				DECIMAL(ask->background),
				session->lost ? "" : session->checkpoints);
	}
}

size_t sessions_count(void)
{
	size_t count = 0;

	FOR_EACH_SAFE(session, &sessions, link)
		count += !session->lost;
	return count;
}

void sessions_recheck(uint64_t machine_bytes)
{
	FOR_EACH_SAFE(session, &sessions, link) {
		struct permit *old = &session->permit, new;
		struct cause why;

		if (session->lost)
			continue;
		lookup_name(monitor.policy, &session->opener);
		if (permit_check(monitor.policy, &session->opener, &session->ask, machine_bytes,
				 &new, &why) < 0 ||
		    !change_spares_profile(old->profile, new.profile) ||
		    old->database_writable != new.database_writable ||
		    (old->database && !change_spares_section(old->database, new.database))) {
			lose(session, CAUSE_LOST_TO_POLICY);
			continue;
		}
		permit_limit(&new, memory_mb) = permit_limit(old, memory_mb);
		policy_ref(new.policy);
		policy_unref(old->policy);
		*old = new;
		if (!session->busy)
			check_expiry(session);
	}
}

void sessions_drop(void)
{
	FOR_EACH_SAFE(session, &sessions, link)
		lose(session, CAUSE_LOST_TO_STOP);
}
