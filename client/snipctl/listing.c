/* The commands that ask the daemon one question, and lay its answer out for a person. */
#include <inttypes.h>
#include <uniwidth.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"

#define MAX_COLUMNS 11
/* A longer cell, such as a list of paths, pushes its own row out rather than every row. */
#define WIDEST_COLUMN 44

struct column {
	const char *title, *field;
	struct label (*show)(struct json row); /* if the field alone is not the cell */
};

static size_t add_cell(struct buffer *out, const struct column *column, struct json row)
{
	size_t start = out->size;
	struct label cell = column->show ? column->show(row) : reply_label(row, column->field);

	screen_quote(out, row.text ? cell.text : column->title);
	return (size_t)u8_width((uint8_t *)out->data + start, out->size - start, "UTF-8");
}

/* An absent row is the header. */
static void add_row(struct buffer *out, const struct column *columns, const size_t *widths,
		    struct json row)
{
	size_t gap = 0;

	for (size_t i = 0; columns[i].title; i++) {
		auto_buffer struct buffer cell = { 0 };
		size_t width = add_cell(&cell, &columns[i], row);

		if (cell.size) {
			buffer_printf(out, "%*s%s", (int)gap, "", cell.data);
			gap = 0;
		}
		gap += MAX(widths[i], width) - width + 2;
	}
	buffer_puts(out, "\n");
}

/* Adds nothing if there are no rows. */
static void add_table(struct buffer *out, const char *heading, const struct column *columns,
		      struct json rows)
{
	auto_buffer struct buffer scratch = { 0 };
	size_t widths[MAX_COLUMNS] = { 0 };

	if (!json_next(rows, NULL, &(struct json){ 0 }))
		return;
	for (size_t i = 0; columns[i].title; i++) {
		widths[i] = strlen(columns[i].title);
		FOR_EACH_ITEM(row, rows) {
			size_t width = add_cell(&scratch, &columns[i], row);

			if (width <= WIDEST_COLUMN)
				widths[i] = MAX(widths[i], width);
		}
	}
	buffer_puts(out, out->size ? "\n" : "");
	if (heading) {
		screen_quote(out, heading);
		buffer_puts(out, "\n");
	}
	add_row(out, columns, widths, (struct json){ 0 });
	FOR_EACH_ITEM(row, rows)
		add_row(out, columns, widths, row);
}

static int list(const struct options *options, const char *op,
		void (*show)(struct buffer *, struct json))
{
	auto_buffer struct buffer request = { 0 }, store = { 0 }, out = { 0 };

	buffer_puts(&request, "{");
	json_add_text(&request, "op", op);
	request_add_flags(&request, options, project_find(options));
	buffer_puts(&request, "}");

	struct json reply = request_ask(request.data, &store);
	if (options->json)
		screen_print_json(reply);
	request_check_reply(reply);
	if (!options->json)
		show(&out, reply);
	screen_print(&out);
	return 0;
}

static struct label language_notes(struct json language)
{
	struct label notes = { "" };

	if (!json_is_true(json_get(language, "available")))
		FORMAT(notes.text, "not installed: %s", reply_label(language, "install").text);
	else if (json_is_true(json_get(language, "compiled")))
		FORMAT(notes.text, "compiled");
	else if (json_get(language, "engine").text)
		FORMAT(notes.text, "runs on %s", reply_label(language, "engine").text);
	return notes;
}

static void show_languages(struct buffer *out, struct json info)
{
	static const struct column columns[] = {
		{ "LANGUAGE", "name", NULL },         { "ALIASES", "aliases", NULL },
		{ "EXTENSIONS", "extensions", NULL }, { "TIERS", "tiers", NULL },
		{ "NOTES", NULL, language_notes },    { 0 },
	};

	add_table(out, NULL, columns, json_get(info, "languages"));
}

int command_languages(const struct options *options)
{
	return list(options, "info", show_languages);
}

static struct label database_access(struct json database)
{
	return json_is_true(json_get(database, "writable")) ? (struct label){ "writable" }
							    : (struct label){ "read-only" };
}

static void show_databases(struct buffer *out, struct json info)
{
	static const struct column columns[] = {
		{ "DATABASE", "name", NULL },
		{ "ENGINE", "engine", NULL },
		{ "ACCESS", NULL, database_access },
		{ 0 },
	};

	add_table(out, NULL, columns, json_get(info, "databases"));
	if (out->size == 0)
		note("policy grants you no database; for a file of your own, use 'snipctl exec "
		     "--file sales.db --database ./sales.db'");
}

int command_databases(const struct options *options)
{
	return list(options, "info", show_databases);
}

static void show_policy(struct buffer *out, struct json policy)
{
	static const struct column columns[] = {
		{ "KEY", "key", NULL },
		{ "VALUE", "value", NULL },
		{ "SET AT", "rule", NULL },
		{ 0 },
	};

	add_table(out, "Your access:", columns, json_get(policy, "access"));
	FOR_EACH_ITEM(profile, json_get(policy, "profiles")) {
		auto_free char *heading =
			format("%s in the tier %s:", reply_label(profile, "language").text,
			       reply_label(profile, "tier").text);

		add_table(out, heading, columns, json_get(profile, "rules"));
	}
}

int command_policy(const struct options *options)
{
	return list(options, "policy", show_policy);
}

static struct label elapsed(struct json object, const char *name)
{
	double seconds = strtod(reply_label(object, name).text, NULL) / 1000;
	uint64_t minutes = (uint64_t)seconds / 60;
	struct label label;

	if (minutes < 2)
		FORMAT(label.text, "%.1f s", seconds);
	else
		FORMAT(label.text, "%" PRIu64 " h %" PRIu64 " min", minutes / 60, minutes % 60);
	return label;
}

static struct label run_age(struct json run)
{
	return elapsed(run, "age_ms");
}

static struct label idle_time(struct json session)
{
	return json_equals(json_get(session, "state"), "idle") ? elapsed(session, "idle_ms")
							       : (struct label){ "" };
}

static struct label memory_in_use(struct json session)
{
	struct label used = { "" };

	if (json_get(session, "memory_bytes").text)
		FORMAT(used.text, "%" PRIu64,
		       (uint64_t)howmany(reply_number(session, "memory_bytes"), MIB));
	return used;
}

static struct label session_state(struct json session)
{
	struct label state = reply_label(session, "state");

	if (same(state.text, "idle") && json_is_true(json_get(session, "background")))
		FORMAT(state.text, "background");
	return state;
}

static void show_sessions(struct buffer *out, struct json reply)
{
	static const struct column columns[] = {
		{ "SESSION", "name", NULL },
		{ "STATE", NULL, session_state },
		{ "LANGUAGE", "language", NULL },
		{ "TIER", "tier", NULL },
		{ "MIB", "memory_mb", NULL },
		{ "USED", NULL, memory_in_use },
		{ "CALLS", "calls", NULL },
		{ "IDLE", NULL, idle_time },
		{ "CHECKPOINTS", "checkpoints", NULL },
		{ "DATABASE", "database", NULL },
		{ "WORKSPACE", "workspace", NULL },
		{ 0 },
	};

	add_table(out, NULL, columns, json_get(reply, "sessions"));
	if (out->size == 0)
		note("you have no sessions; 'snipctl exec --session NAME' opens one");
}

static void check_closed(UNUSED struct buffer *out, struct json reply)
{
	if (!json_is_true(json_get(reply, "closed")))
		die("you have no session of that name; see 'snipctl session list'");
}

int command_session(const struct options *typed)
{
	const struct words *words = &typed->args;
	struct options options = *typed;

	options.args = (struct words){ 0 };
	if (words->count == 0 || (words->count == 1 && same(words->items[0], "list")))
		return list(&options, "session_list", show_sessions);
	if (words->count != 2 || !same(words->items[0], "close"))
		die("expected 'snipctl session list' or 'snipctl session close NAME'");
	options.session = words->items[1];
	return list(&options, "session_close", check_closed);
}

static void add_counters(struct buffer *out, const char *title, struct json counters)
{
	size_t shown = 0;

	buffer_printf(out, "%-12s", title);
	for (struct json key, count = { 0 }; json_next(counters, &key, &count); shown++) {
		buffer_printf(out, "%s%s ", shown ? ", " : "", label_of(count).text);
		screen_quote(out, label_of(key).text);
	}
	buffer_puts(out, shown ? "\n" : "none\n");
}

static void show_status(struct buffer *out, struct json status)
{
	static const struct column runs[] = {
		{ "UID", "uid", NULL },
		{ "PID", "pid", NULL },
		{ "LANGUAGE", "language", NULL },
		{ "TIER", "tier", NULL },
		{ "STATE", "state", NULL },
		{ "AGE", NULL, run_age },
		{ 0 },
	};
	static const struct column pools[] = {
		{ "LANGUAGE", "language", NULL },
		{ "TIER", "tier", NULL },
		{ "PARKED", "parked", NULL },
		{ "BUILDING", "building", NULL },
		{ 0 },
	};
	static const struct column denials[] = {
		{ "COUNT", "count", NULL },
		{ "KIND", "kind", NULL },
		{ "WHAT", "what", NULL },
		{ "RULE", "rule", NULL },
		{ 0 },
	};

	buffer_printf(out, "snipd %s, pid %" PRIu64 ", up %s, cgroups %s, %" PRIu64 " reloads\n",
		      reply_label(status, "version").text, reply_number(status, "pid"),
		      elapsed(status, "uptime_ms").text, reply_label(status, "cgroups").text,
		      reply_number(status, "reloads"));
	buffer_printf(out, "running     %" PRIu64 " of %" PRIu64 "\n",
		      reply_number(status, "running"), reply_number(status, "slots"));
	buffer_printf(out, "queued      %" PRIu64 " of %" PRIu64 "\n",
		      reply_number(status, "queued"), reply_number(status, "queue_limit"));
	buffer_printf(out, "connections %" PRIu64 "\n", reply_number(status, "connections"));
	add_counters(out, "results", json_get(status, "results"));
	add_counters(out, "refusals", json_get(status, "refusals"));
	add_table(out, "Runs:", runs, json_get(status, "runs"));
	add_table(out, "Pools:", pools, json_get(status, "pools"));
	add_table(out, "Commonest denials:", denials, json_get(status, "denials"));
}

int command_status(const struct options *options)
{
	return list(options, "status", show_status);
}
