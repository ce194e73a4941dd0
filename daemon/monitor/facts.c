#include "monitor/facts.h"

#include <sys/mman.h>

#include "host/ids.h"
#include "host/lookup.h"
#include "monitor/audit.h"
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
		DECIMAL(cgroups_are_hybrid()), DECIMAL(monitor.reloads), DECIMAL(monitor.draining));
	row_add(facts, FACT_LOAD, DECIMAL(load->slots), DECIMAL(load->held.running),
		DECIMAL(load->held.queued), DECIMAL(load->queue_limit), DECIMAL(connections),
		DECIMAL(ids_leased()));
	queue_add_facts(facts, uid);
	pools_add_facts(facts);
	audit_add_counters(facts, uid == 0);
}

int facts_gather(const struct identity *who, const struct ask *ask, size_t connections,
		 struct cause *why)
{
	auto_buffer struct buffer facts = { 0 };

	if (ask->type == ASK_INFO)
		export_offer(&facts, monitor.policy, who, lookup_missing);
	else if (ask->type == ASK_POLICY)
		TRY(add_rules(&facts, who, ask, why));
	else if (ask->type == ASK_STATUS)
		add_status(&facts, who->uid, connections);
	else if (ask->type == ASK_SESSION_LIST)
		sessions_add_facts(&facts, who->uid);
	else
		row_add(&facts, FACT_CLOSED, DECIMAL(session_close(who->uid, ask->session)));

	auto_close int file = memfd_create("facts", MFD_CLOEXEC);
	int r = file < 0 ? -errno : write_all(file, facts.data, facts.size);
	return r < 0 ? step_failed(why, "write the answer", r) : take_fd(&file);
}
