#include "lib/project.h"

#include <sys/stat.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "lib/survey.h"

static const char *directory(const char *flag, const char *typed, const char *path)
{
	const char *real = survey_real(path);
	struct stat st;

	if (!*real)
		die("%s %s: %s", flag, typed, strerror(errno));
	/* snipd has its own words for a workspace. */
	if (!same(flag, "--workspace") && stat(real, &st) == 0 && !S_ISDIR(st.st_mode))
		die("%s %s: %s", flag, typed, strerror(ENOTDIR));
	return real;
}

static bool is_git_directory(const char *dir)
{
	return survey_has(dir, "HEAD") && survey_has(dir, "objects") && survey_has(dir, "refs");
}

/* The top of the work tree that holds `dir`, or else `dir`. */
static const char *find_top(const char *dir)
{
	struct stat own, git;

	if (survey_holds_home(dir))
		die("--project %s: that is a home directory, or holds one; name a project in it, "
		    "or share it whole with --workspace",
		    dir);
	for (const char *top = dir; *top && stat(dir, &own) == 0; top = survey_parent(top)) {
		const char *path = survey_text("%s/.git", top);

		if (lstat(path, &git) < 0 || (S_ISDIR(git.st_mode) && !survey_has(path, "HEAD")))
			continue;
		if (survey_holds_home(top))
			note("not sharing the work tree %s: it is a home directory, or holds one",
			     top);
		else if (top != dir && git.st_uid != own.st_uid && git.st_uid != getuid())
			note("not sharing the work tree %s: its .git is another user's", top);
		else
			return top;
		break;
	}
	return dir;
}

static bool leads_to(const char *dir, const char *path, const char *top)
{
	return path && same(survey_real(survey_text("%s/%s", *path == '/' ? "" : dir, path)), top);
}

/* Anyone can name a git directory. Only the one that names this work tree in turn is its own. */
static void share_git(struct project *project)
{
	const char *top = project->workspace, *what = "the git directory";
	const char *named = survey_value(survey_read(top, ".git"), "gitdir", ':');
	const char *git = survey_resolve(project, top, named ?: ".git");

	if (!*git || survey_is_settled(project, git))
		return;

	const char *common = survey_parent(survey_parent(git));
	const char *back = survey_parent(survey_read(git, "gitdir"));
	const char *tree = survey_value(survey_read(git, "config.worktree"), "worktree", '=')
				   ?: survey_value(survey_read(git, "config"), "worktree", '=');

	if (is_git_directory(common) && *back && leads_to(git, back, top) &&
	    same(survey_parent(survey_real(git)), survey_text("%s/worktrees", survey_real(common))))
		survey_share(project, common, what);
	else if (is_git_directory(git) && leads_to(git, tree, top))
		survey_share(project, git, what);
	else
		survey_refuse(git, what, "it does not point back to this work tree");
}

/* Sets `cwd` to `typed`, which is relative to `dir`, and returns the whole path. */
static const char *start_in(struct project *project, const char *dir, const char *typed)
{
	if (typed)
		dir = directory("--cwd", typed,
				survey_text("%s/%s", *typed == '/' ? "" : dir, typed));
	if (!path_within(dir, project->workspace))
		die("--cwd %s: that is outside the workspace, %s", typed, project->workspace);
	if (!same(dir, project->workspace))
		project->cwd = dir + strlen(project->workspace) + 1;
	return dir;
}

const struct project *project_find(const struct options *options)
{
	static struct project project;

	if (options->project && options->workspace)
		die("give --project or --workspace, not both");
	for (size_t i = 0; i < options->mounts.count; i++) {
		const char *typed = options->mounts.items[i];
		const char *real = directory("--mount", typed, typed);

		words_add(&project.mounts, real);
	}
	if (options->workspace) {
		project.workspace =
			directory("--workspace", options->workspace, options->workspace);
		start_in(&project, project.workspace, options->cwd);
	} else if (options->project) {
		const char *dir = directory("--project", options->project, options->project);

		project.workspace = find_top(dir);
		dir = start_in(&project, dir, options->cwd);
		note("sharing the project: %s%s%s", project.workspace,
		     project.cwd ? ", starting in " : "", project.cwd ?: "");
		share_git(&project);
		toolchains_share(&project, dir);
	} else if (options->cwd) {
		die("--cwd needs --project or --workspace");
	}
	return &project;
}

void project_add_fields(struct buffer *request, const struct project *project)
{
	request_add_text(request, "workspace", project->workspace);
	request_add_text(request, "cwd", project->cwd);
	if (!project->mounts.count)
		return;
	json_add_raw(request, "mounts", "[");
	for (size_t i = 0; i < project->mounts.count; i++)
		request_add_text(request, NULL, project->mounts.items[i]);
	buffer_puts(request, "]");
}

/* The rules for such a run. Absent if snipd would refuse it too, or is down. */
static struct json ask_for_rules(const char *language, const char *tier, struct buffer *store)
{
	auto_connection struct connection snipd = CONNECTION_CLOSED;
	auto_buffer struct buffer request = { 0 };
	struct json reply = { 0 }, profile = { 0 };

	buffer_puts(&request, "{\"op\":\"policy\"");
	request_add_text(&request, "language", language);
	request_add_text(&request, "tier", tier);
	buffer_puts(&request, "}");
	if (connection_open(&snipd) == 0 &&
	    connection_ask(&snipd, request.data, store, &reply) == 0)
		json_next(json_get(reply, "profiles"), NULL, &profile);
	return json_get(profile, "rules");
}

void project_variables(const struct project *project, const char *language, const char *tier,
		       struct words *variables)
{
	auto_buffer struct buffer store = { 0 }, path = { 0 };
	bool network = false;

	if (!project->programs.count)
		return;
	for (size_t i = 0; i < project->programs.count; i++)
		buffer_printf(&path, ":%s", project->programs.items[i]);
	FOR_EACH_ITEM(rule, ask_for_rules(language, tier, &store)) {
		struct label value = reply_label(rule, "value");

		/* snipd will refuse the workspace, and should say that. */
		if (json_equals(json_get(rule, "key"), "workspace") && same(value.text, "none"))
			return;
		network |= json_equals(json_get(rule, "key"), "allow_hosts") && *value.text;
		if (json_equals(json_get(rule, "key"), "path"))
			for (char *rest = value.text, *dir; (dir = strsep(&rest, " ")) && *dir;)
				buffer_printf(&path, ":%s", dir);
	}
	words_add(variables, survey_text("PATH=%s", path.data + 1));
	if (project->environment)
		words_add(variables, project->environment);
	/* With a network, cargo needs a home that it can download into. */
	if (project->cargo_home && !network) {
		words_add(variables, survey_text("CARGO_HOME=%s", project->cargo_home));
		words_add(variables, "CARGO_NET_OFFLINE=true");
	}
}
