#include "lib/hints.h"

#include <ctype.h>

#include "lib/unseen.h"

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

static bool may_write(UNUSED const struct failure *f, struct json tier, const char *right)
{
	return json_equals(json_get(tier, right), "rw");
}

static bool is_draft(UNUSED const struct failure *f, struct json tier, UNUSED const char *none)
{
	return json_equals(json_get(tier, "workspace"), "draft");
}

static void hint_at_write(struct buffer *out, const struct failure *f, const char *errors)
{
	bool workspace = json_type(json_get(f->run->request, "workspace")) != JSON_NULL;
	bool drafting = is_draft(f, f->tier, NULL);
	struct label draft = find_other_tier(f, is_draft, NULL);

	if (workspace && !drafting && strstr(errors, ".git/")) {
		buffer_printf(
			out,
			"hint: it seems to have tried to write to .git, which is read-only in the "
			"tier %s. In a draft, git works on a copy: ",
			f->tier_name.text);
		offer_tier(out, f, draft.text, "grant the tier draft");
		return;
	}
	if (workspace && !drafting && !may_write(f, f->tier, "workspace")) {
		buffer_printf(out,
			      "hint: it seems to have tried a write, and the workspace is "
			      "read-only in the tier %s: ",
			      f->tier_name.text);
		if (*draft.text && !f->run->write_tier)
			buffer_printf(
				out,
				"%s %s lets it write to a copy; to change the files themselves, ",
				f->run->by_model ? "the tier" : "--tier", draft.text);
		offer_tier(out, f, find_other_tier(f, may_write, "workspace").text,
			   "grant a tier with workspace = rw");
		return;
	}
	buffer_printf(out,
		      "hint: it seems to have tried to write to a read-only path: write in "
		      "$SNIP_FILES, $HOME or /tmp%s\n",
		      workspace ? ", or the workspace outside its protected paths" : "");
}

static void hint_at_database(struct buffer *out, const struct failure *f)
{
	struct label name = reply_label(f->run->request, "database");
	struct json database = reply_named(json_get(f->run->info, "databases"), name.text);
	bool file = strchr(name.text, '/');
	const char *right = file ? "workspace" : "databases";
	bool mendable = (file || json_is_true(json_get(database, "writable"))) &&
			!may_write(f, f->tier, right);

	if (!*name.text)
		return;
	buffer_puts(out, "hint: it seems to have tried to change a read-only database: ");
	offer_tier(out, f, mendable ? find_other_tier(f, may_write, right).text : "",
		   "let you write to it");
}

static bool has_denial(const struct failure *f, const char *field, const char *text)
{
	FOR_EACH_ITEM(denial, json_get(f->result, "denials"))
		if (json_equals(json_get(denial, field), text))
			return true;
	return false;
}

static void hint_at_network(struct buffer *out, const struct failure *f)
{
	if (!reaches_host(f, f->tier, NULL)) {
		buffer_printf(out,
			      "hint: it seems to have tried the network, and the tier %s has "
			      "none: ",
			      f->tier_name.text);
		offer_tier(out, f, find_other_tier(f, reaches_host, NULL).text,
			   "grant a tier that lists the host in allow_hosts");
	} else if (!has_denial(f, "kind", "host")) {
		buffer_printf(
			out,
			"hint: it may have tried the network directly, and the tier %s reaches "
			"its hosts only through the proxy in $https_proxy\n",
			f->tier_name.text);
	}
}

static void hint_at_unseen(struct buffer *out, const struct failure *f, const char *errors)
{
	struct label path = unseen_path(errors, f->run->request, f->run->may_look);
	struct label workspace = reply_label(f->run->request, "workspace");
	const char *who = f->run->by_model ? "the user can share" : "share";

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

bool hints_waited_for_network(const struct failure *f, const char *errors)
{
	auto_buffer struct buffer code = { 0 };

	if (!has_denial(f, "what", "timeout") && !has_denial(f, "what", "max_timeout"))
		return false;
	buffer_puts(&code, "");
	json_string(json_get(f->run->request, "code"), &code);
	return f->tier.text && !reaches_host(f, f->tier, NULL) &&
	       (mentions(errors, network_failures) || mentions(code.data, installers));
}

void hints_append(struct buffer *out, const struct failure *f, const char *errors)
{
	if (mentions(errors, extension_failures))
		buffer_puts(out, "hint: DuckDB seems to want an extension, and INSTALL cannot work "
				 "in a run: do without it, or read the data in another language\n");
	else if (mentions(errors, network_failures) || hints_waited_for_network(f, errors) ||
		 (mentions(errors, installer_failures) && !reaches_host(f, f->tier, NULL)))
		hint_at_network(out, f);
	hint_at_unseen(out, f, errors);
	if (mentions(errors, browser_failures))
		buffer_puts(out, "hint: Chromium cannot make a sandbox of its own within a run: "
				 "start it with --no-sandbox\n");
	/* The daemon sees that limit only if scratch is still full when the run ends. */
	if (mentions(errors, space_failures) && !has_denial(f, "what", "scratch"))
		buffer_puts(out,
			    "hint: it seems to have run out of space, and $SNIP_FILES, $HOME and "
			    "/tmp share a cap: write less, or ask the administrator to raise "
			    "scratch\n");
	if (mentions(errors, write_failures))
		hint_at_write(out, f, errors);
	if (mentions(errors, database_failures))
		hint_at_database(out, f);
	if (!is_not_pure(f, f->tier, NULL) && mentions(errors, pure_failures)) {
		buffer_printf(out,
			      "hint: it seems to want files, modules or timers, and "
			      "the tier %s has none: do without, or ",
			      f->tier_name.text);
		offer_tier(out, f, find_other_tier(f, is_not_pure, NULL).text,
			   "grant another tier");
	}
	if (is_not_pure(f, f->tier, NULL) && mentions(errors, emit_failures))
		buffer_printf(out,
			      "hint: it seems to be written for a pure tier, and the tier %s has "
			      "no emit: print the result\n",
			      f->tier_name.text);
}
