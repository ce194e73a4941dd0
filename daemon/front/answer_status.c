/* `status` and the session requests: what the daemon is doing. */
#include "front/answer.h"

#include "base/json_write.h"
#include "wire/front.h"

/* One text of a row. A list of them ends with one that has no key. */
struct column {
	const char *key;
	enum {
		AS_TEXT, /* left out if it is empty */
		AS_NUMBER,
		AS_MS,
		AS_FLAG,
		AS_WORD,
		AS_NAMES, /* a space follows each */
	} type;
	const char *const *words;
};

#define WORDS(...)                                                                                 \
	AS_WORD, (const char *const[])                                                             \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}

static const struct column of_daemon[] = {
	{ "pid", .type = AS_NUMBER },         { "uptime_ms", .type = AS_MS },
	{ "cgroups", WORDS("v2", "hybrid") }, { "reloads", .type = AS_NUMBER },
	{ "draining", .type = AS_FLAG },      { "reload_failed", .type = AS_FLAG },
	{ "reload_error", .type = AS_TEXT },  { 0 },
};
static const struct column of_load[] = {
	{ "slots", .type = AS_NUMBER },
	{ "running", .type = AS_NUMBER },
	{ "queued", .type = AS_NUMBER },
	{ "queue_limit", .type = AS_NUMBER },
	{ "connections", .type = AS_NUMBER },
	{ "leased_ids", .type = AS_NUMBER },
	{ "sessions", .type = AS_NUMBER },
	{ "reserved_bytes", .type = AS_NUMBER },
	{ "reservable_bytes", .type = AS_NUMBER },
	{ 0 },
};
static const struct column of_run[] = {
	{ "uid", .type = AS_NUMBER },
	{ "pid", .type = AS_NUMBER },
	{ "language", .type = AS_TEXT },
	{ "tier", .type = AS_TEXT },
	{ "state", WORDS("queued", "starting", "running") },
	{ "age_ms", .type = AS_MS },
	{ "run", .type = AS_NUMBER },
	{ "session", .type = AS_TEXT },
	{ 0 },
};
static const struct column of_pool[] = {
	{ "language", .type = AS_TEXT },   { "tier", .type = AS_TEXT },
	{ "preload", .type = AS_TEXT },    { "parked", .type = AS_NUMBER },
	{ "building", .type = AS_NUMBER }, { 0 },
};
static const struct column of_totals[] = {
	{ "audit_records_lost", .type = AS_NUMBER },
	{ "total_duration_ms", .type = AS_MS },
	{ "total_queue_ms", .type = AS_MS },
	{ 0 },
};
static const struct column of_latency[] = {
	{ "within_ms", .type = AS_NUMBER },
	{ "duration", .type = AS_NUMBER },
	{ "queue", .type = AS_NUMBER },
	{ 0 },
};
static const struct column of_denial[] = {
	{ "kind", .type = AS_TEXT },
	{ "what", .type = AS_TEXT },
	{ "rule", .type = AS_TEXT },
	{ "count", .type = AS_NUMBER },
	{ 0 },
};
static const struct column of_session[] = {
	{ "uid", .type = AS_NUMBER },
	{ "name", .type = AS_TEXT },
	{ "state", WORDS("idle", "running", "lost") },
	{ "language", .type = AS_TEXT },
	{ "tier", .type = AS_TEXT },
	{ "workspace", .type = AS_TEXT },
	{ "database", .type = AS_TEXT },
	{ "memory_mb", .type = AS_NUMBER },
	{ "calls", .type = AS_NUMBER },
	{ "age_ms", .type = AS_MS },
	{ "idle_ms", .type = AS_MS },
	{ "memory_bytes", .type = AS_NUMBER },
	{ "background", .type = AS_FLAG },
	{ "checkpoints", .type = AS_NAMES },
	{ 0 },
};

static void add_names(struct buffer *out, const char *key, const char *names)
{
	json_add_raw(out, key, "[");
	for (size_t length; (length = strcspn(names += strspn(names, " "), " ")); names += length) {
		json_key(out, NULL);
		json_put_string(out, names, length);
	}
	buffer_puts(out, "]");
}

static void add_members(struct buffer *out, const struct row *row, const struct column *columns)
{
	for (size_t i = 0; columns[i].key; i++) {
		const struct column *column = &columns[i];

		if (column->type == AS_NUMBER)
			json_add_number(out, column->key, row_number(row, i));
		else if (column->type == AS_MS)
			json_add_ms(out, column->key, row_number(row, i));
		else if (column->type == AS_FLAG)
			json_add_bool(out, column->key, row_number(row, i));
		else if (column->type == AS_WORD)
			json_add_text(out, column->key, column->words[row_number(row, i)]);
		else if (column->type == AS_NAMES)
			add_names(out, column->key, row->text[i]);
		else if (*row->text[i])
			json_add_text(out, column->key, row->text[i]);
		/* Nothing more is known of a session that an earlier daemon lost. */
		else if (same(column->key, "language"))
			return;
	}
}

static void add_flat(struct buffer *out, struct rows facts, enum fact type,
		     const struct column *columns)
{
	FOR_EACH_ROW(row, facts, type)
		add_members(out, &row, columns);
}

static void add_list(struct buffer *out, const char *key, struct rows facts, enum fact type,
		     const struct column *columns)
{
	json_add_raw(out, key, "[");
	FOR_EACH_ROW(row, facts, type) {
		json_add_raw(out, NULL, "{");
		add_members(out, &row, columns);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}

static void add_counts(struct buffer *out, const char *key, struct rows facts, enum fact type,
		       const char *const *names)
{
	json_add_raw(out, key, "{");
	FOR_EACH_ROW(row, facts, type)
		if (row_number(&row, 1))
			json_add_number(out, names[row_number(&row, 0)], row_number(&row, 1));
	buffer_puts(out, "}");
}

void answer_status(struct buffer *out, struct rows facts)
{
	json_add_text(out, "version", SNIP_VERSION);
	add_flat(out, facts, FACT_DAEMON, of_daemon);
	add_flat(out, facts, FACT_LOAD, of_load);
	add_list(out, "runs", facts, FACT_RUN, of_run);
	add_list(out, "pools", facts, FACT_POOL, of_pool);
	add_counts(out, "results", facts, FACT_RESULTS, status_names);
	add_counts(out, "refusals", facts, FACT_REFUSALS, refusal_names);
	add_counts(out, "faults", facts, FACT_FAULTS, fault_names);
	add_flat(out, facts, FACT_TOTALS, of_totals);
	add_list(out, "latency", facts, FACT_LATENCY, of_latency);
	add_list(out, "denials", facts, FACT_DENIAL, of_denial);
}

void answer_session_list(struct buffer *out, struct rows facts)
{
	add_list(out, "sessions", facts, FACT_SESSION, of_session);
}

void answer_session_close(struct buffer *out, struct rows facts)
{
	FOR_EACH_ROW(row, facts, FACT_FOUND)
		json_add_bool(out, "closed", row_number(&row, 0));
}

void answer_run_cancel(struct buffer *out, struct rows facts)
{
	FOR_EACH_ROW(row, facts, FACT_FOUND)
		json_add_bool(out, "cancelled", row_number(&row, 0));
}
