#include "monitor/audit.h"

#include <ctype.h>

#include "base/json_write.h"
#include "host/record.h"
#include "monitor/counters.h"

static void add_lines(struct record *record, const char *key, const char *lines)
{
	auto_buffer struct buffer list = { 0 };

	for (size_t length; *lines; lines += length + (lines[length] != '\0')) {
		buffer_puts(&list, list.size ? "," : "[");
		json_put_string(&list, lines, length = strcspn(lines, "\n"));
	}
	buffer_puts(&list, list.size ? "]" : "");
	record_add(record, key, list.data, false);
}

static struct record *begin(const struct peer *peer, const struct ask *ask, const char *status)
{
	struct record *record = record_begin(peer->identity.uid, peer->pid, status);
	char hash[2 * sizeof(ask->code_sha256) + 1];

	if (!ask)
		return record;
	if (ask->run)
		record_add_number(record, "run", ask->run, 1);
	FOR_EACH_FIELD(field)
		if (field->type == FIELD_MOUNTS)
			add_lines(record, field->name, ask_text(ask, field));
		else if (field->audited)
			record_add(record, field->name, ask_text(ask, field), true);
	for (size_t i = 0; i < sizeof(ask->code_sha256); i++)
		format_into(hash + 2 * i, 3, "%02x", ask->code_sha256[i]);
	record_add(record, "step", ask->step == STEP_COMPILE ? "compile" : "", true);
	record_add(record, "code_sha256", ask->type == ASK_EXEC ? hash : "", true);
	return record;
}

static void add_network(struct record *record, const struct proxy_tally *network)
{
	auto_buffer struct buffer text = { 0 };

	buffer_puts(&text, "{");
	json_add_number(&text, "connections", network->connections);
	json_add_number(&text, "bytes_sent", network->bytes_sent);
	json_add_number(&text, "bytes_received", network->bytes_received);
	json_add_raw(&text, "hosts", "[");
	for (size_t i = 0; i < MAX_TALLIED_HOSTS && *network->reached[i]; i++)
		json_add_text(&text, NULL, network->reached[i]);
	buffer_puts(&text, "]}");
	record_add(record, "network", text.data, false);
}

void audit_run(const struct peer *peer, const struct ask *ask, const struct verdict *verdict,
	       const struct proxy_tally *network)
{
	struct record *record = begin(peer, ask, status_names[verdict->status]);
	auto_buffer struct buffer denials = { 0 };

	counters_add_run(verdict);
	record_add_number(record, "exit_code", (uint64_t)verdict->exit_code, 1);
	record_add_number(record, "duration_ms", verdict->duration_us, 1000);
	record_add_number(record, "queue_ms", verdict->queue_us, 1000);
	record_add_number(record, "cpu_ms", verdict->cpu_us, 1000);
	record_add_number(record, "cpu_wait_ms", verdict->cpu_wait_us, 1000);
	record_add_number(record, "memory_peak_bytes", verdict->memory_peak_bytes, 1);
	record_add(record, "fault", fault_names[verdict->fault], true);
	record_add(record, "session_state", session_states[verdict->session], true);
	if (network)
		add_network(record, network);
	json_add_denials(&denials, verdict);
	record_add(record, "denials", denials.size ? strchr(denials.data, '[') : "", false);
	record_finish(record);
}

void audit_rebuff(const struct peer *peer, const struct ask *ask, enum refusal_code code,
		  const char *reason)
{
	struct record *record = begin(peer, ask, refusal_names[code]);

	counters_add_refusal(code);
	record_add(record, "reason", reason, true);
	record_finish(record);
}

void audit_refusal(const struct peer *peer, const struct ask *ask, const struct cause *why)
{
	auto_buffer struct buffer reason = { 0 };
	const char *between = ": ";

	for (const char *at = cause_name(why); *at; at++)
		buffer_printf(&reason, "%c", *at == '_' ? ' ' : tolower(*at));
	for (size_t i = 0; i < COUNT(why->details) && *why->details[i]; i++, between = "; ")
		buffer_printf(&reason, "%s%s", between, why->details[i]);
	audit_rebuff(peer, ask, cause_code(why), reason.data);
}

void audit_reload(uid_t uid, pid_t pid, const char *error)
{
	struct record *record = record_begin(uid, pid, *error ? "failed" : "done");

	record_add(record, "event", "reload", true);
	record_add(record, "reason", error, true);
	record_finish(record);
}

void audit_intervention(const struct peer *peer, const struct ask *ask, uid_t owner)
{
	struct record *record = begin(peer, ask, "done");

	record_add(record, "event", ask->type == ASK_RUN_CANCEL ? "run_cancel" : "session_close",
		   true);
	record_add_number(record, "owner", owner, 1);
	record_finish(record);
}
