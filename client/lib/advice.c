/*
 * Denials are facts that the daemon reports. Hints are guesses from the wording of stderr, which
 * the snippet wrote, so they are marked as such and quote at most a plain name.
 */
#include "lib/advice.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/limits.h"
#include "lib/reply.h"
#include "lib/screen.h"
#include "lib/unseen.h"

/* A failed run, with its entries of `info` looked up. */
struct context {
	const struct failed_run *run;
	struct json language, tier;
	struct json result; /* of what failed: the run, its compiler or one of its cases */
	bool compiling;
	struct label tier_name;
	struct label verdict; /* such as "timed out after 1 s and was killed", until it is told */
};

/* The limits that only policy sets, and what a caller can do about each. */
static const struct fixed_limit {
	const char *key, *noun, *otherwise;
	const char *shown; /* its name among the `limits` of `info`, if it is there */
} fixed_limits[] = {
	{ "tasks", "processes and threads", "start fewer at once", NULL },
	{ "compile_memory", "the compiler's memory", NULL, NULL },
	{ "scratch", "scratch space", "write less", NULL },
	{ "output", "output", "print less", "output_bytes" },
	{ "output_lines", "lines of output", "print less", NULL },
	{ "stream", "streamed output", "print less", NULL },
	{ "network_connections", "network connections", "reuse a connection", NULL },
	{ "network_bytes", "network traffic", "transfer less", NULL },
	{ "files", "files", "fetch fewer", NULL },
	{ "files_size", "the size of files", "fetch less", NULL },
};

static uint64_t limit_in(const struct context *c, const char *tier, const char *name)
{
	return reply_number(json_get(json_get(c->language, "limits"), tier), name);
}

/* The name of another tier that the caller holds for this language, and that `fits`. */
static struct label find_tier(const struct context *c,
			      bool (*fits)(const struct context *, struct json, const char *),
			      const char *wanted)
{
	FOR_EACH_ITEM(name, json_get(c->language, "tiers")) {
		struct label label = label_of(name);

		if (!same(label.text, c->tier_name.text) &&
		    fits(c, info_tier(c->run->info, label.text), wanted))
			return label;
	}
	return (struct label){ "" };
}

static bool allows_more(const struct context *c, struct json tier, const char *ceiling)
{
	return limit_in(c, reply_label(tier, "name").text, ceiling) >
	       limit_in(c, c->tier_name.text, ceiling);
}

static bool may_write(UNUSED const struct context *c, struct json tier, const char *right)
{
	return json_equals(json_get(tier, right), "rw");
}

static bool is_draft(UNUSED const struct context *c, struct json tier, UNUSED const char *none)
{
	return json_equals(json_get(tier, "workspace"), "draft");
}

static bool is_not_pure(UNUSED const struct context *c, struct json tier, UNUSED const char *none)
{
	return !json_is_true(json_get(tier, "pure"));
}

/* With no `host`, any host will do. */
static bool reaches(UNUSED const struct context *c, struct json tier, const char *host)
{
	FOR_EACH_ITEM(item, json_get(tier, "allow_hosts")) {
		struct label listed = label_of(item);
		size_t tail = strlen(listed.text) - 1;

		if (!host || strcasecmp(listed.text, host) == 0 ||
		    (starts_with(listed.text, "*.") && strlen(host) > tail &&
		     strcasecmp(host + strlen(host) - tail, listed.text + 1) == 0))
			return true;
	}
	return false;
}

/* Ends a line with the tier to use, or if there is none with what the administrator can do. */
static void offer(struct buffer *out, const struct context *c, const char *tier, const char *remedy)
{
	if (!*tier)
		buffer_printf(out, "ask the administrator to %s\n", remedy);
	else if (c->run->write_tier && same(tier, c->run->write_tier))
		buffer_puts(out, "use the tool repl_write\n");
	else if (c->run->by_model)
		buffer_printf(out, "the user can offer you the tier %s\n", tier);
	else
		buffer_printf(out, "try --tier %s\n", tier);
}

/* `ceiling` may be NULL. */
static void offer_more(struct buffer *out, const struct context *c, const char *ceiling,
		       const char *prefix, const char *key)
{
	auto_free char *remedy = format("raise %s%s", prefix, key);

	offer(out, c, ceiling ? find_tier(c, allows_more, ceiling).text : "", remedy);
}

/* The verdict's own figure: only snipd knows a session's limit, and the caller's share. */
static uint64_t memory_to_ask_for(const struct context *c, uint64_t otherwise)
{
	static const char lead[] = "; memory_mb may be up to ";
	struct label message = reply_label(c->result, "message");
	const char *figure = strstr(message.text, lead);

	if (strstr(message.text, "; that is the most"))
		return 0;
	return figure ? strtoull(figure + strlen(lead), NULL, 10) : otherwise;
}

static void advise_on_asking(struct buffer *out, const struct context *c, const struct limit *limit)
{
	uint64_t asked = reply_number(c->run->request, limit->field);
	uint64_t had = asked ?: limit_in(c, c->tier_name.text, limit->field);
	uint64_t most = limit->ceiling ? limit_in(c, c->tier_name.text, limit->ceiling) : 0;
	uint64_t more = had < most ? most : 0;
	bool memory = same(limit->key, "memory");

	if (memory)
		more = memory_to_ask_for(c, more);
	if (c->compiling && c->run->by_model)
		offer_more(out, c, limit->field, "", limit->key);
	else if (more && c->run->by_model)
		buffer_printf(out, "ask for more with %s, up to %" PRIu64 "\n", limit->field, more);
	else if (more)
		buffer_printf(out, "ask for more with --%s, up to %s\n", limit->flag,
			      limit->unit->spell(more).text);
	else if (memory && json_get(c->result, "session_state").text)
		offer(out, c, "", "raise max_memory or session_memory");
	else if (asked && !limit->ceiling && !c->run->by_model)
		buffer_printf(out, "raise or leave out --%s\n", limit->flag);
	else
		offer_more(out, c, limit->ceiling, most ? "max_" : "", limit->key);
}

static void advise_on_limit(struct buffer *out, struct context *c, const char *key,
			    const char *rule)
{
	const char *base = starts_with(key, "max_") ? key + strlen("max_") : key;
	const struct limit *settable = NULL;
	struct fixed_limit fixed = { .noun = key };
	bool ended_it =
		*c->verdict.text && starts_with(reply_label(c->result, "status").text, base);

	/* For a compiler's run, these keys stand in for the ordinary ones. */
	if (c->compiling && same(base, "timeout"))
		key = base = "compile_timeout";
	if (c->compiling && same(base, "memory"))
		key = base = "compile_memory";
	for (size_t i = 0; i < limit_count; i++)
		if (same(limit_table[i].key, base))
			settable = &limit_table[i];
	for (size_t i = 0; i < COUNT(fixed_limits); i++)
		if (same(fixed_limits[i].key, base))
			fixed = fixed_limits[i];
	if (ended_it) {
		buffer_printf(out, "%s (%s): ", c->verdict.text, rule);
		*c->verdict.text = '\0';
	} else {
		buffer_printf(out,
			      "limit on %s reached (%s): ", settable ? settable->noun : fixed.noun,
			      rule);
	}
	if (settable) {
		advise_on_asking(out, c, settable);
		return;
	}
	if (fixed.otherwise)
		buffer_printf(out, "%s, or ", fixed.otherwise);
	offer_more(out, c, fixed.shown, "", key);
}

static void advise_on_denial(struct buffer *out, struct context *c, struct json denial)
{
	struct label kind = reply_label(denial, "kind"), what = reply_label(denial, "what");
	struct label rule = reply_label(denial, "rule");

	if (!*rule.text)
		FORMAT(rule.text, "set by the request");
	if (same(kind.text, "limit")) {
		advise_on_limit(out, c, what.text, rule.text);
	} else if (same(kind.text, "host")) {
		buffer_printf(out, "host %s refused (%s): ", what.text, rule.text);
		offer(out, c, find_tier(c, reaches, what.text).text, "add it to allow_hosts");
	} else {
		bool pure = !is_not_pure(c, c->tier, NULL);

		buffer_printf(out, "%s %s blocked (%s): do without it, or ",
			      same(kind.text, "syscall") ? "system call" : kind.text, what.text,
			      rule.text);
		offer(out, c, pure ? find_tier(c, is_not_pure, NULL).text : "", "allow it");
	}
}

/* A phrase must start a word: ENOTFOUND is also within ModuleNotFoundError. */
static bool mentions(const char *errors, const char *const *phrases)
{
	for (; *phrases; phrases++)
		for (const char *at = errors; (at = strcasestr(at, *phrases)); at++)
			if (at == errors || !isalpha((unsigned char)at[-1]))
				return true;
	return false;
}

/* How the C library and each shipped runtime word these failures. */
static const char *const network_failures[] = {
	"Network is unreachable",
	"ENETUNREACH",
	"failure in name resolution",
	"Name or service not known",
	"Could not resolve host",
	"unable to resolve host",
	"EAI_AGAIN",
	"ENOTFOUND",
	"getaddrinfo",
	"FailedToOpenSocket",
	"Unable to connect. Is the",
	"Was there a typo in the url",
	"fetch is not defined",
	"UnknownHostException",
	NULL,
};
static const char *const write_failures[] = { "Read-only file system", "EROFS", NULL };
static const char *const space_failures[] = { "No space left on device", "ENOSPC", NULL };
static const char *const database_failures[] = {
	"readonly database",
	"in read-only mode",
	"in a read-only transaction",
	NULL,
};

static const char *const pure_failures[] = {
	"require is not defined", "process is not defined", "setTimeout is not defined",
	"import statement",       "no modules to import",   "(global 'io')",
	"(global 'os')",          "(global 'require')",     NULL,
};

static const char *const emit_failures[] = { "emit is not defined", "(global 'emit')", NULL };

static const char *const git_failures[] = { "not a git repository", NULL };
static const char *const browser_failures[] = { "No usable sandbox", NULL };
static const char *const extension_failures[] = {
	"installing and loading the",   "Install it first using",      "to install the extension",
	"Failed to download extension", "Extension Autoloading Error", NULL,
};

/* These retry in silence, or give another reason, when there is no network. */
static const char *const installers[] = {
	"npm install",  "npm i ",       "npm ci",  "npm add",  "npm update",
	"yarn add",     "yarn install", "pnpm i",  "pnpm add", "pip install",
	"pip3 install", "pip download", "uv sync", NULL,
};
static const char *const installer_failures[] = { "externally-managed-environment",
						  "No matching distribution", NULL };

static void hint_at_write(struct buffer *out, const struct context *c, const char *errors)
{
	bool workspace = json_type(json_get(c->run->request, "workspace")) != JSON_NULL;
	bool drafting = is_draft(c, c->tier, NULL);
	struct label draft = find_tier(c, is_draft, NULL);

	if (workspace && !drafting && strstr(errors, ".git/")) {
		buffer_printf(
			out,
			"hint: it seems to have tried to write to .git, which is read-only in the "
			"tier %s. In a draft, git works on a copy: ",
			c->tier_name.text);
		offer(out, c, draft.text, "grant the tier draft");
		return;
	}
	if (workspace && !drafting && !may_write(c, c->tier, "workspace")) {
		buffer_printf(out,
			      "hint: it seems to have tried a write, and the workspace is "
			      "read-only in the tier %s: ",
			      c->tier_name.text);
		if (*draft.text && !c->run->write_tier)
			buffer_printf(
				out,
				"%s %s lets it write to a copy; to change the files themselves, ",
				c->run->by_model ? "the tier" : "--tier", draft.text);
		offer(out, c, find_tier(c, may_write, "workspace").text,
		      "grant a tier with workspace = rw");
		return;
	}
	buffer_printf(out,
		      "hint: it seems to have tried to write to a read-only path: write in "
		      "$SNIP_FILES, $HOME or /tmp%s\n",
		      workspace ? ", or the workspace outside its protected paths" : "");
}

static void hint_at_database(struct buffer *out, const struct context *c)
{
	struct label name = reply_label(c->run->request, "database");
	struct json database = reply_named(json_get(c->run->info, "databases"), name.text);
	bool file = strchr(name.text, '/');
	const char *right = file ? "workspace" : "databases";
	bool mendable = (file || json_is_true(json_get(database, "writable"))) &&
			!may_write(c, c->tier, right);

	if (!*name.text)
		return;
	buffer_puts(out, "hint: it seems to have tried to change a read-only database: ");
	offer(out, c, mendable ? find_tier(c, may_write, right).text : "", "let you write to it");
}

static bool has_denial(const struct context *c, const char *field, const char *text)
{
	FOR_EACH_ITEM(denial, json_get(c->result, "denials"))
		if (json_equals(json_get(denial, field), text))
			return true;
	return false;
}

static void hint_at_network(struct buffer *out, const struct context *c)
{
	if (!reaches(c, c->tier, NULL)) {
		buffer_printf(out,
			      "hint: it seems to have tried the network, and the tier %s has "
			      "none: ",
			      c->tier_name.text);
		offer(out, c, find_tier(c, reaches, NULL).text,
		      "grant a tier that lists the host in allow_hosts");
	} else if (!has_denial(c, "kind", "host")) {
		buffer_printf(
			out,
			"hint: it may have tried the network directly, and the tier %s reaches "
			"its hosts only through the proxy in $https_proxy\n",
			c->tier_name.text);
	}
}

static void hint_at_unseen(struct buffer *out, const struct context *c, const char *errors)
{
	struct label path = unseen_path(errors, c->run->request, c->run->may_look);
	struct label workspace = reply_label(c->run->request, "workspace");
	const char *who = c->run->by_model ? "the user can share" : "share";

	if (starts_with(path.text, "/etc/")) {
		char *name = path.text + strlen("/etc/");

		name[strcspn(name, "/")] = '\0';
		buffer_printf(out,
			      "hint: it seems to want a part of /etc that runs do not see: if that "
			      "holds no secret, ask the administrator to add "
			      "\"system += /etc/%.64s\" to policy\n",
			      *name && *name != '.' && has_name_characters(name) ? name : "NAME");
	} else if (*path.text) {
		buffer_printf(
			out,
			"hint: it seems to want a file of the host's that is not shared: %s its "
			"directory with --mount DIR%s\n",
			who, *workspace.text ? "" : " or --project DIR");
	} else if (*workspace.text && mentions(errors, git_failures)) {
		buffer_printf(
			out,
			"hint: if the repository lies outside the workspace, %s it with --project "
			"in place of --workspace\n",
			who);
	}
}

/* True if more time would not have helped. */
static bool waited_for_network(const struct context *c, const char *errors)
{
	auto_buffer struct buffer code = { 0 };

	if (!has_denial(c, "what", "timeout") && !has_denial(c, "what", "max_timeout"))
		return false;
	buffer_puts(&code, "");
	json_string(json_get(c->run->request, "code"), &code);
	return c->tier.text && !reaches(c, c->tier, NULL) &&
	       (mentions(errors, network_failures) || mentions(code.data, installers));
}

static void hint(struct buffer *out, const struct context *c, const char *errors)
{
	if (mentions(errors, extension_failures))
		buffer_puts(out, "hint: DuckDB seems to want an extension, and INSTALL cannot work "
				 "in a run: do without it, or read the data in another language\n");
	else if (mentions(errors, network_failures) || waited_for_network(c, errors) ||
		 (mentions(errors, installer_failures) && !reaches(c, c->tier, NULL)))
		hint_at_network(out, c);
	hint_at_unseen(out, c, errors);
	if (mentions(errors, browser_failures))
		buffer_puts(out, "hint: Chromium cannot make a sandbox of its own within a run: "
				 "start it with --no-sandbox\n");
	/* The daemon sees that limit only if scratch is still full when the run ends. */
	if (mentions(errors, space_failures) && !has_denial(c, "what", "scratch"))
		buffer_puts(out,
			    "hint: it seems to have run out of space, and $SNIP_FILES, $HOME and "
			    "/tmp share a cap: write less, or ask the administrator to raise "
			    "scratch\n");
	if (mentions(errors, write_failures))
		hint_at_write(out, c, errors);
	if (mentions(errors, database_failures))
		hint_at_database(out, c);
	if (!is_not_pure(c, c->tier, NULL) && mentions(errors, pure_failures)) {
		buffer_printf(out,
			      "hint: it seems to want files, modules or timers, and "
			      "the tier %s has none: do without, or ",
			      c->tier_name.text);
		offer(out, c, find_tier(c, is_not_pure, NULL).text, "grant another tier");
	}
	if (is_not_pure(c, c->tier, NULL) && mentions(errors, emit_failures))
		buffer_printf(out,
			      "hint: it seems to be written for a pure tier, and the tier %s has "
			      "no emit: print the result\n",
			      c->tier_name.text);
}

size_t advice_verdict_size(const struct buffer *errors, struct json result)
{
	static const char *const verdicts[] = { "snipd: timed out ", "snipd: used up its CPU ",
						"snipd: ran out of memory " };

	if (!errors->size || errors->data[errors->size - 1] != '\n')
		return 0;

	const char *before = memrchr(errors->data, '\n', errors->size - 1);
	const char *line = before ? before + 1 : errors->data;
	auto_free char *told = format("snipd: %s\n", reply_label(result, "message").text);

	for (size_t i = 0; i < COUNT(verdicts); i++)
		if (starts_with(line, verdicts[i]) && (!result.text || same(line, told)))
			return (size_t)(errors->data + errors->size - line);
	return 0;
}

/* Sets `verdict` to the message's first clause, and returns the sentences that follow it. */
static struct label split_verdict(struct context *c)
{
	struct label message = reply_label(c->result, "message"), rest = { "" };
	char *stop = strstr(message.text, ". ");

	if (stop) {
		FORMAT(rest.text, "%s\n", stop + strlen(". "));
		*stop = '\0';
	}
	FORMAT(c->verdict.text, "%s%.*s", c->compiling ? "the compiler " : "",
	       (int)strcspn(message.text, ";"), message.text);
	return rest;
}

void advice_append(struct buffer *out, const struct failed_run *run)
{
	auto_buffer struct buffer errors = { 0 };
	bool compiling = json_equals(json_get(run->result, "status"), "compile_error");
	struct json result = compiling ? json_get(run->result, "compile") : run->result;

	if (run->one_case.text)
		result = run->one_case;

	bool failed = reply_number(result, "exit_code") != 0;
	if ((!failed && !run->cut) || json_get(result, "fault").text)
		return;

	struct context c = {
		.run = run,
		.result = result,
		.compiling = compiling,
		.language = info_language(run->info, reply_label(run->result, "language").text),
		.tier_name = reply_label(run->result, "tier"),
	};
	c.tier = info_tier(run->info, c.tier_name.text);
	buffer_puts(&errors, run->errors ? run->errors : "");
	json_string(json_get(result, "stderr"), &errors);

	struct label rest = run->tells_verdict ? split_verdict(&c) : (struct label){ "" };
	bool in_vain = !compiling && waited_for_network(&c, errors.data);
	FOR_EACH_ITEM(denial, json_get(result, "denials")) {
		if (in_vain && strstr(reply_label(denial, "what").text, "timeout"))
			continue;
		if (failed || json_equals(json_get(denial, "kind"), "limit"))
			advise_on_denial(out, &c, denial);
	}
	if (*c.verdict.text)
		buffer_printf(out, "%s\n", c.verdict.text);
	if (*rest.text)
		buffer_puts(out, rest.text);
	/* A compiler quotes the code, so its wording is no sign of what was tried. */
	if (!failed || compiling)
		return;

	hint(out, &c, errors.data);
}

void advice_note(const struct failed_run *run)
{
	auto_buffer struct buffer advice = { 0 };

	advice_append(&advice, run);
	for (char *rest = advice.data, *line; (line = strsep(&rest, "\n")) && *line;)
		note("%s", line);
}
