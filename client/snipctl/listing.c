/* The commands that list what a user has: languages, databases, rules and sessions. */
#include <inttypes.h>

#include "lib/screen.h"
#include "snipctl/commands.h"
#include "snipctl/table.h"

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

	table_add(out, NULL, columns, json_get(info, "languages"));
	if (out->size == 0)
		note("policy grants no language; as shipped, the group snip has them all");
}

int command_languages(const struct options *options)
{
	return table_ask(options, "info", show_languages);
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

	table_add(out, NULL, columns, json_get(info, "databases"));
	if (out->size == 0)
		note("policy grants you no database; for a file of your own, use 'snipctl exec "
		     "--file sales.db --database ./sales.db'");
}

int command_databases(const struct options *options)
{
	return table_ask(options, "info", show_databases);
}

static void show_policy(struct buffer *out, struct json policy)
{
	static const struct column columns[] = {
		{ "KEY", "key", NULL },
		{ "VALUE", "value", NULL },
		{ "SET AT", "rule", NULL },
		{ 0 },
	};

	table_add(out, "Your access:", columns, json_get(policy, "access"));
	FOR_EACH_ITEM(profile, json_get(policy, "profiles")) {
		auto_free char *heading =
			format("%s in the tier %s:", reply_label(profile, "language").text,
			       reply_label(profile, "tier").text);

		table_add(out, heading, columns, json_get(profile, "rules"));
	}
}

int command_policy(const struct options *options)
{
	return table_ask(options, "policy", show_policy);
}

static struct label idle_time(struct json session)
{
	return json_equals(json_get(session, "state"), "idle") ? table_elapsed(session, "idle_ms")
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

static void add_sessions(struct buffer *out, struct json reply, bool with_user)
{
	static const struct column columns[] = {
		{ "USER", NULL, table_user },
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

	table_add(out, NULL, columns + !with_user, json_get(reply, "sessions"));
}

static void show_others_sessions(struct buffer *out, struct json reply)
{
	add_sessions(out, reply, true);
	if (out->size == 0)
		note("no sessions");
}

static void show_sessions(struct buffer *out, struct json reply)
{
	add_sessions(out, reply, false);
	if (out->size == 0)
		note("you have no sessions; 'snipctl exec --session NAME' opens one");
}

static void check_closed(UNUSED struct buffer *out, struct json reply)
{
	if (!json_is_true(json_get(reply, "closed")))
		die("no session of that name is open; see 'snipctl session list'");
}

int command_session(const struct options *typed)
{
	const struct words *words = &typed->args;
	struct options options = *typed;

	options.args = (struct words){ 0 };
	if (words->count == 0 || (words->count == 1 && same(words->items[0], "list")))
		return table_ask(&options, "session_list",
				 options.all || options.user ? show_others_sessions
							     : show_sessions);
	if (words->count != 2 || !same(words->items[0], "close"))
		die("expected 'snipctl session list' or 'snipctl session close NAME'");
	if (options.all)
		die("--all is for 'snipctl session list'; to close another's session, give --user");
	options.session = words->items[1];
	return table_ask(&options, "session_close", check_closed);
}
