#include "monitor/facts.h"

#include <sys/mman.h>

#include "base/units.h"
#include "host/ids.h"
#include "host/lookup.h"
#include "monitor/audit.h"
#include "monitor/counters.h"
#include "policy/export.h"
#include "wire/facts.h"

static int add_rules(struct buffer *facts, const struct identity *who, const struct ask *ask,
		     struct cause *why)
{
	const struct section *tier = policy_section(monitor.policy, IN_TIER, ask->tier, NULL);
	const struct section *language = NULL;

	if (*ask->language)
		TRY(permit_language(monitor.policy, who, ask->language, &language, why));
	if (*ask->tier && !tier)
		return because(why, CAUSE_UNKNOWN_TIER, ask->tier);
	export_rules(facts, monitor.policy, who, language, tier);
	return 0;
}

static void add_status(struct buffer *facts, uid_t uid, size_t connections)
{
	row_add(facts, FACT_DAEMON, DECIMAL(getpid()), DECIMAL(now_us() - monitor.started_us),
		DECIMAL(cgroups_are_hybrid()), DECIMAL(monitor.reloads), DECIMAL(monitor.draining),
		DECIMAL(*monitor.reload_error != 0), uid == 0 ? monitor.reload_error : "");
	row_add(facts, FACT_LOAD, DECIMAL(load->slots), DECIMAL(load->held.running),
		DECIMAL(load->held.queued), DECIMAL(load->queue_limit), DECIMAL(connections),
		DECIMAL(ids_leased()), DECIMAL(sessions_count()),
		DECIMAL(load->held.memory_bytes + sessions_bytes()), DECIMAL(load->memory_bytes));
	queue_add_facts(facts, uid);
	pools_add_facts(facts);
	counters_add_facts(facts, uid == 0);
}

/* Whom the ask is about. Only root may name another, or have the name service asked. */
static int find_subject(const struct identity *asker, const struct ask *ask, struct identity *who,
			struct cause *why)
{
	uint64_t uid;

	if (asker->uid != 0 && (ask->all || (*ask->user && !same(ask->user, DECIMAL(asker->uid)))))
		return because(why, CAUSE_ONLY_ROOT, "");
	if (asker->uid != 0 || !*ask->user)
		return 0;
	/* Sessions go by uid alone, so root can close one while lookups are stuck. */
	if (ask->type >= ASK_SESSION_LIST && parse_number(ask->user, 1, &uid) == 0 && uid < NO_ID)
		who->uid = (uid_t)uid;
	int r = who->uid == NO_ID ? lookup_user(ask->user, who) : 0;

	return r < 0 ? because(why, r == -ENOENT ? CAUSE_NO_USER : CAUSE_LOOKUP_STUCK, ask->user)
		     : 0;
}

static void intervene(struct buffer *facts, const struct peer *peer, const struct ask *ask,
		      uid_t owner)
{
	bool by_number = ask->type == ASK_RUN_CANCEL;
	bool found = by_number ? queue_cancel(ask->run, &owner)
			       : session_close(owner, ask->session, owner != peer->identity.uid);

	if (found && (by_number || owner != peer->identity.uid))
		audit_intervention(peer, ask, owner);
	row_add(facts, FACT_FOUND, DECIMAL(found));
}

int facts_gather(const struct peer *peer, const struct ask *ask, size_t connections,
		 struct cause *why)
{
	auto_buffer struct buffer facts = { 0 };
	struct identity other = { .uid = NO_ID };

	TRY(find_subject(&peer->identity, ask, &other, why));
	auto_free gid_t *groups = other.groups;
	const struct identity *who = other.uid == NO_ID ? &peer->identity : &other;

	if (ask->type == ASK_INFO)
		export_offer(&facts, monitor.policy, who, lookup_missing);
	else if (ask->type == ASK_POLICY)
		TRY(add_rules(&facts, who, ask, why));
	else if (ask->type == ASK_STATUS)
		add_status(&facts, who->uid, connections);
	else if (ask->type == ASK_SESSION_LIST)
		sessions_add_facts(&facts, ask->all ? NO_ID : who->uid);
	else
		intervene(&facts, peer, ask, who->uid);

	auto_close int file = memfd_create("facts", MFD_CLOEXEC);
	int r = file < 0 ? -errno : write_all(file, facts.data, facts.size);
	return r < 0 ? step_failed(why, "write the answer", r) : take_fd(&file);
}
