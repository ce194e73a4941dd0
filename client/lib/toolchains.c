/* Finds a project's Python environment, and the toolchains that the caller's PATH selects. */
#include <glob.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "lib/screen.h"
#include "lib/survey.h"

/* An environment may be made from another, and that from a link to an installation. */
#define MAX_HOPS 4
#define MAX_PYENV_VERSIONS 4

/* The last, by version, of what matches `pattern` beneath `dir`. Or NULL. */
static const char *latest(const char *dir, const char *pattern)
{
	auto_buffer struct buffer whole = { 0 };
	const char *best = NULL;
	glob_t found = { 0 };

	for (; *dir; dir++)
		buffer_printf(&whole, "%s%c", strchr("*?[\\", *dir) ? "\\" : "", *dir);
	buffer_printf(&whole, "/%s", pattern);
	if (glob(whole.data, 0, NULL, &found) == 0)
		for (size_t i = 0; i < found.gl_pathc; i++)
			if (!best || strverscmp(found.gl_pathv[i], best) > 0)
				best = survey_text("%s", found.gl_pathv[i]);
	globfree(&found);
	return best;
}

/* The nearest directory from `dir` up to `top` that has `name`. Or NULL. */
static const char *nearest(const char *dir, const char *top, const char *name)
{
	for (; *dir && path_within(dir, top); dir = survey_parent(dir))
		if (survey_has(dir, name))
			return dir;
	return NULL;
}

static bool share_prefix(struct project *project, const char *prefix, const char *what)
{
	bool environment =
		survey_has(prefix, "pyvenv.cfg") || survey_has(prefix, "conda-meta/history");
	const char *secret = survey_secret(prefix);

	if (survey_is_settled(project, prefix))
		return true;
	if (!*survey_real(prefix)) {
		note("%s, %s, is not there", what, prefix);
		return false;
	}
	if (!latest(prefix, "bin/python*"))
		return survey_refuse(prefix, what, "it has no bin/python");
	if (environment && !secret && !same(basename(survey_real(prefix)), ".local"))
		return survey_share(project, prefix, what);
	if (latest(prefix, "lib*/py*/os.py"))
		return survey_share_installation(project, prefix, what);
	return survey_refuse(prefix, what,
			     secret ? survey_text("its %s may hold credentials", secret)
				    : "it is no Python environment or installation");
}

/* Shares an environment or an installation, and whatever its interpreter leads to. */
static bool share_python(struct project *project, const char *prefix, const char *what)
{
	const char *interpreter = "the environment's interpreter";

	if (!*prefix || !share_prefix(project, prefix, what))
		return false;
	for (int hop = 0; hop < MAX_HOPS; hop++) {
		const char *python = survey_resolve(project, prefix, "bin/python");

		if (!*python || survey_is_settled(project, python))
			break;
		if (!share_prefix(project, survey_parent(survey_parent(python)), interpreter))
			return false;
	}

	/* An interpreter that was copied finds its library by this. */
	const char *home = survey_value(survey_read(prefix, "pyvenv.cfg"), "home", '=');
	if (!home || *home != '/')
		return true;
	home = survey_resolve(project, "", home);
	return !*home || survey_is_settled(project, home) ||
	       share_prefix(project, survey_parent(home), interpreter);
}

/* The first directory of the caller's PATH that has `program`, outside any `project`. Or "". */
static const char *on_path(const struct project *project, const char *program)
{
	auto_free char *path = must(strdup(getenv("PATH") ?: ""));

	for (char *rest = path, *dir; (dir = strsep(&rest, ":"));) {
		const char *real = *dir == '/' ? survey_real(dir) : "";

		if (project &&
		    (path_within(dir, project->workspace) || path_within(real, project->workspace)))
			continue;
		if (*real && access(survey_text("%s/%s", real, program), X_OK) == 0)
			return real;
	}
	return "";
}

static void put_on_path(struct project *project, const char *prefix)
{
	words_add(&project->programs, survey_text("%s/bin", prefix));
}

static bool is_within(const char *path, const char *name)
{
	return same(basename(survey_parent(path)), name);
}

/* A project's files may choose among the versions that are installed, and name nothing else. */
static const char *installed(const char *dir, const char *name, const char *suffix)
{
	const char *found = NULL;

	if (*name && *name != '.' && has_name_characters(name))
		found = latest(dir, name) ?: latest(dir, survey_text("%s%s", name, suffix));
	if (!found)
		note("'%.64s' is selected, but is not in %s: a run gets the system's", name, dir);
	return found;
}

static void share_nvm(struct project *project)
{
	const char *prefix = survey_parent(on_path(project, "node"));

	if (is_within(prefix, "node") && is_within(survey_parent(prefix), "versions") &&
	    survey_share_installation(project, prefix, "nvm's node, for shell but not javascript"))
		put_on_path(project, prefix);
}

static void share_pyenv(struct project *project, const char *dir)
{
	const char *bin = on_path(project, "python3"), *root = survey_parent(bin);
	const char *what = "pyenv's Python, for PATH", *chosen = getenv("PYENV_VERSION");
	const char *local = nearest(dir, "/", ".python-version");
	int count = 0;

	if (is_within(root, "versions") && share_python(project, root, what))
		put_on_path(project, root);
	if (!same(basename(bin), "shims") || !survey_has(root, "versions"))
		return;
	if (!chosen || !*chosen)
		chosen = local ? survey_read(local, ".python-version")
			       : survey_read(root, "version");

	auto_free char *names = must(strdup(chosen));
	for (char *rest = names, *name;
	     count < MAX_PYENV_VERSIONS && (name = strsep(&rest, ":\n"));) {
		name += strspn(name, " \t");
		name[strcspn(name, " \t\r#")] = '\0';
		if (same(name, "system"))
			return;
		if (!*name)
			continue;
		count++;

		const char *prefix = installed(survey_text("%s/versions", root), name, ".*[0-9]");
		if (prefix && share_python(project, survey_real(prefix), what))
			put_on_path(project, survey_real(prefix));
	}
}

/* In rustup's order. NULL if nothing selects one. */
static const char *rust_toolchain(const char *settings, const char *dir)
{
	const char *name = getenv("RUSTUP_TOOLCHAIN");

	for (; (!name || !*name) && *dir; dir = survey_parent(dir)) {
		const char *file = survey_read(dir, "rust-toolchain");

		if (!*file)
			file = survey_read(dir, "rust-toolchain.toml");
		name = survey_value(settings, survey_text("\"%s\"", dir), '=')
			       ?: survey_value(file, "channel", '=')
			       ?: survey_value(file, "path", '=');
		if (!name && !strchr(file, '['))
			name = survey_text("%.*s", (int)strcspn(file, " \t\r\n"), file);
	}
	return name && *name ? name : survey_value(settings, "default_toolchain", '=');
}

static const char *tool_home(const char *variable, const char *usual)
{
	const char *set = getenv(variable);

	return survey_real(set && *set ? set : survey_text("%s/%s", getenv("HOME") ?: "", usual));
}

/* rustup's programs only choose a toolchain, and lie beside cargo's credentials. */
static void share_rustup(struct project *project, const char *dir)
{
	const char *bin = on_path(project, "cargo"), *home = tool_home("RUSTUP_HOME", ".rustup");
	const char *cargo_home = tool_home("CARGO_HOME", ".cargo"), *prefix = survey_parent(bin);
	struct utsname machine;

	if (!is_within(prefix, "toolchains")) {
		if (!*bin || !*home || !survey_has(bin, "rustup") || uname(&machine) < 0)
			return;

		const char *name = rust_toolchain(survey_read(home, "settings.toml"), dir);
		prefix = name ? installed(survey_text("%s/toolchains", home), name,
					  survey_text("-%s-*", machine.machine))
			      : NULL;
	}
	if (!prefix || !survey_share_installation(project, prefix, "rustup's toolchain, for PATH"))
		return;
	put_on_path(project, prefix);
	if (*cargo_home && survey_has(cargo_home, "registry") &&
	    nearest(dir, project->workspace, "Cargo.toml") &&
	    survey_share(project, survey_text("%s/registry", cargo_home), "cargo's crates"))
		project->cargo_home = cargo_home;
}

/* The environment that the caller has activated, if its Python is the one that PATH selects. */
static bool share_active(struct project *project)
{
	static const char *const names[] = { "VIRTUAL_ENV", "CONDA_PREFIX" };
	const char *bin = on_path(NULL, "python3");

	for (size_t i = 0; i < COUNT(names); i++) {
		const char *prefix = survey_real(getenv(names[i]) ?: "");

		if (!*prefix || !same(survey_parent(bin), prefix))
			continue;
		if (!share_python(project, prefix, "the active environment"))
			return true;
		note("using the active environment: %s", prefix);
		put_on_path(project, prefix);
		project->environment = survey_text("%s=%s", names[i], prefix);
		return true;
	}
	return false;
}

void toolchains_share(struct project *project, const char *dir)
{
	const char *owner = nearest(dir, project->workspace, ".venv");
	struct stat st;

	/* Some tools keep an environment's name in a file called .venv. */
	if (owner && (stat(survey_text("%s/.venv", owner), &st) < 0 || S_ISDIR(st.st_mode)))
		share_python(project, survey_resolve(project, owner, ".venv"),
			     "the environment behind .venv");
	else if (!share_active(project))
		share_pyenv(project, dir);
	share_nvm(project);
	share_rustup(project, dir);
}
