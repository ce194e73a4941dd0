#include "monitor/report.h"

#include <sys/mman.h>

#include "base/json_write.h"
#include "monitor/audit.h"
#include "monitor/ids.h"
#include "monitor/queue.h"
#include "monitor/session.h"
#include "sandbox/cgroup.h"
#include "sandbox/runtime.h"

#define PROTOCOL_VERSION 1

static void add_items(struct buffer *out, const char *key, const struct value *list)
{
	json_add_raw(out, key, "[");
	FOR_EACH_ITEM(item, list)
		json_add_text(out, NULL, item->text);
	buffer_puts(out, "]");
}

static void add_limits(struct buffer *out, const struct profile *profile)
{
	static const struct {
		const char *name;
		enum key key;
		uint64_t unit;
	} limits[] = {
		{ "timeout_ms", KEY_TIMEOUT, 1 },
		{ "max_timeout_ms", KEY_MAX_TIMEOUT, 1 },
		{ "memory_mb", KEY_MEMORY, MIB },
		{ "max_memory_mb", KEY_MAX_MEMORY, MIB },
		{ "code_bytes", KEY_MAX_CODE, 1 },
		{ "output_bytes", KEY_MAX_OUTPUT, 1 },
		{ "output_lines", KEY_MAX_OUTPUT_LINES, 1 },
		{ "value_bytes", KEY_MAX_VALUE, 1 },
	};

	json_add_raw(out, profile->tier->name, "{");
	for (size_t i = 0; i < COUNT(limits) - (profile->wall ? 0 : 2); i++)
		if (profile->values[limits[i].key].rule)
			json_add_number(out, limits[i].name,
					profile->values[limits[i].key].number / limits[i].unit);
	buffer_puts(out, "}");
}

static void add_language(struct buffer *out, const struct identity *who,
			 const struct section *language)
{
	const struct policy *policy = monitor.policy;
	const struct section *default_tier = permit_default_tier(policy, who, language);
	const struct profile *usual = NULL, *profile;
	auto_buffer struct buffer limits = { 0 };

	json_add_raw(out, NULL, "{");
	json_add_text(out, "name", language->name);
	add_items(out, "aliases", &language->values[KEY_ALIASES]);
	add_items(out, "extensions", &language->values[KEY_EXTENSIONS]);
	for (enum key key = KEY_EXTENDS; key <= KEY_ENGINE; key++)
		if (language->values[key].count)
			json_add_text(out, policy_keys[key].name,
				      language->values[key].items[0].text);
	json_add_raw(out, "tiers", "[");
	FOR_EACH_SECTION(tier, policy, IN_TIER) {
		if (!(profile = grant_profile(policy, who, language, tier)))
			continue;
		json_add_text(out, NULL, tier->name);
		add_limits(&limits, profile);
		usual = !usual || tier == default_tier ? profile : usual;
	}
	buffer_printf(out, "],\"limits\":{%s}", limits.data);
	if (default_tier)
		json_add_text(out, "default_tier", default_tier->name);
	bool available = usual && !runtime_missing(usual, monitor.lib_dir);
	json_add_bool(out, "available", available);
	json_add_bool(out, "sessions", usual && !usual->wall && usual->values[KEY_SESSION].count);
	if (usual && !available)
		json_add_text(out, "install", usual->values[KEY_INSTALL].text ?: "");
	buffer_puts(out, "}");
}

/* Rights may differ by language, so this gives the widest that the caller has in the tier. */
static void add_tier(struct buffer *out, const struct identity *who, const struct section *tier)
{
	const struct profile *any = NULL, *profile;
	const struct value *hosts = &(struct value){ 0 };
	uint64_t workspace = 0, databases = 0;
	bool pure = true;

	FOR_EACH_SECTION(language, monitor.policy, IN_LANGUAGE) {
		if (!(profile = grant_profile(monitor.policy, who, language, tier)))
			continue;
		any = profile;
		if (profile->values[KEY_ALLOW_HOSTS].count > hosts->count)
			hosts = &profile->values[KEY_ALLOW_HOSTS];
		pure &= profile->wall != NULL;
		workspace = MAX(workspace, profile->values[KEY_WORKSPACE].number);
		databases = MAX(databases, profile->values[KEY_DATABASES].number);
	}
	if (!any)
		return;
	json_add_raw(out, NULL, "{");
	json_add_text(out, "name", tier->name);
	json_add_text(out, "workspace", policy_keys[KEY_WORKSPACE].choices[workspace]);
	json_add_text(out, "databases", policy_keys[KEY_DATABASES].choices[databases]);
	add_items(out, "allow_hosts", hosts);
	json_add_bool(out, "pure", pure);
	buffer_puts(out, "}");
}

static void write_info(struct buffer *out, const struct identity *who)
{
	json_add_number(out, "protocol", PROTOCOL_VERSION);
	json_add_text(out, "version", SNIP_VERSION);
	json_add_raw(out, "languages", "[");
	FOR_EACH_SECTION(language, monitor.policy, IN_LANGUAGE)
		if (grant_any(monitor.policy, who, language))
			add_language(out, who, language);
	buffer_puts(out, "],\"tiers\":[");
	FOR_EACH_SECTION(tier, monitor.policy, IN_TIER)
		add_tier(out, who, tier);
	buffer_puts(out, "],\"databases\":[");
	FOR_EACH_SECTION(database, monitor.policy, IN_DATABASE) {
		if (!grant_database(database, who))
			continue;
		json_add_raw(out, NULL, "{");
		json_add_text(out, "name", database->name);
		json_add_text(out, "engine", database->values[KEY_ENGINE].items[0].text);
		json_add_bool(out, "writable", database->values[KEY_WRITABLE].number);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}

static void add_rule(struct buffer *out, const char *key, const char *value, const char *rule)
{
	json_add_raw(out, NULL, "{");
	json_add_text(out, "key", key);
	json_add_text(out, "value", value);
	json_add_text(out, "rule", rule);
	buffer_puts(out, "}");
}

static void add_value(struct buffer *out, const char *key, const struct value *value)
{
	auto_buffer struct buffer line = { 0 };

	if (value->rule && !value->count)
		add_rule(out, key, value->text, value->rule);
	FOR_EACH_ITEM(item, value) {
		buffer_printf(&line, "%s%s", line.size ? " " : "", item->text);
		if (item + 1 == value->items + value->count || item[1].rule != item->rule) {
			add_rule(out, key, line.data, item->rule);
			buffer_free(&line);
		}
	}
}

static void add_access(struct buffer *out, const struct identity *who)
{
	json_add_raw(out, "access", "[");
	FOR_EACH_SECTION(section, monitor.policy, IN_GRANT) {
		for (const struct setting *s = section->settings; s; s = s->next) {
			char key[2 * NAME_SIZE];

			if (s->effective && grant_applies(section, who) &&
			    !grant_is_overridden(monitor.policy, who, section, s))
				add_value(out,
					  FORMAT(key, "%s%s%s", policy_keys[s->key].name,
						 s->language ? "." : "", s->language ?: ""),
					  &s->value);
		}
	}
	buffer_puts(out, "]");
}

static int write_policy(struct buffer *out, const struct identity *who, const struct ask *ask,
			struct refusal *why)
{
	const struct policy *policy = monitor.policy;
	const struct section *only = NULL,
			     *only_tier = policy_section(policy, IN_TIER, ask->tier, NULL);

	if (*ask->language)
		TRY(permit_language(policy, who, ask->language, &only, why));
	if (*ask->tier && !only_tier)
		return refuse(why, BAD_REQUEST, "there is no tier '%s'", ask->tier);
	add_access(out, who);
	json_add_raw(out, "profiles", "[");
	for (const struct profile *p = policy->profiles; p; p = p->next) {
		if ((only_tier && p->tier != only_tier) ||
		    grant_profile(policy, who, only ?: p->language, p->tier) != p)
			continue;
		json_add_raw(out, NULL, "{");
		json_add_text(out, "language", (only ?: p->language)->name);
		json_add_text(out, "tier", p->tier->name);
		json_add_raw(out, "rules", "[");
		for (size_t key = 0; key < KEY_COUNT; key++)
			add_value(out, policy_keys[key].name, &p->values[key]);
		buffer_puts(out, "]}");
	}
	buffer_puts(out, "]");
	return 0;
}

static void add_runs(struct buffer *out, const struct run_list *runs)
{
	FOR_EACH_SAFE(run, runs, link) {
		json_add_raw(out, NULL, "{");
		json_add_number(out, "uid", run->connection->peer.identity.uid);
		json_add_number(out, "pid", (uint64_t)run->connection->peer.pid);
		json_add_text(out, "language", run->ask.language);
		json_add_text(out, "tier", run->ask.tier);
		json_add_text(out, "state",
			      run->state == RUN_QUEUED   ? "queued"
			      : run->state < RUN_RUNNING ? "starting"
							 : "running");
		json_add_ms(out, "age_ms", now_us() - run->asked_us);
		buffer_puts(out, "}");
	}
}

static void write_status(struct buffer *out, const struct identity *who)
{
	json_add_text(out, "version", SNIP_VERSION);
	json_add_number(out, "pid", (uint64_t)getpid());
	json_add_ms(out, "uptime_ms", now_us() - monitor.started_us);
	json_add_text(out, "cgroups", cgroups_are_hybrid() ? "hybrid" : "v2");
	json_add_number(out, "reloads", monitor.reloads);
	json_add_number(out, "slots", queue_slots());
	json_add_number(out, "running", queue_running());
	json_add_number(out, "queued", queue_waiting());
	json_add_number(out, "queue_limit", queue_limit());
	json_add_number(out, "connections", connections_count());
	json_add_number(out, "leased_ids", ids_leased());
	json_add_raw(out, "runs", "[");
	FOR_EACH_SAFE(caller, &callers, link) {
		if (who->uid == 0 || who->uid == caller->uid) {
			add_runs(out, &caller->admitted);
			add_runs(out, &caller->queued);
		}
	}
	buffer_puts(out, "],\"pools\":[");
	FOR_EACH_SAFE(pool, &pools, link) {
		json_add_raw(out, NULL, "{");
		json_add_text(out, "language", pool->profile->language->name);
		json_add_text(out, "tier", pool->profile->tier->name);
		if (pool->preload)
			json_add_text(out, "preload", pool->preload->name);
		json_add_number(out, "parked", pool->parked_count);
		json_add_number(out, "building", pool_unfinished(pool));
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
	audit_add_counters(out, who->uid == 0);
}

void report_send(const struct connection *connection, const struct ask *ask)
{
	const struct identity *who = &connection->peer.identity;
	auto_close int file = memfd_create("report", MFD_CLOEXEC);
	auto_buffer struct buffer out = { 0 };
	struct tell tell = tell_of(TELL_REPORT);
	struct refusal why;
	int r = 0;

	if (ask->type == ASK_INFO)
		write_info(&out, who);
	else if (ask->type == ASK_STATUS)
		write_status(&out, who);
	else if (ask->type == ASK_SESSION_LIST)
		sessions_list(&out, who->uid);
	else if (ask->type == ASK_SESSION_CLOSE)
		json_add_bool(&out, "closed", session_close(who->uid, ask->session));
	else
		r = write_policy(&out, who, ask, &why);
	if (r == 0 && (file < 0 || write_all(file, out.data, out.size) < 0))
		r = refuse(&why, INTERNAL, "write the answer: %s", strerror(errno));
	if (r < 0)
		caller_refuse(connection, ask, &why, -1);
	else
		caller_tell(connection, ask->ticket, &tell, &(struct fds){ 1, { take_fd(&file) } });
}
