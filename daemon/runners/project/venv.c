#include "runners/project/venv.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/util.h"

#define MAX_LINKS 40
#define BLANKS " \t\r\n"
#define ANEW "make .venv anew"

const char *venv_variable(char *const *variables, const char *name)
{
	const char *value = getenv(name);

	for (; *variables; variables++)
		if (starts_with(*variables, name) && (*variables)[strlen(name)] == '=')
			value = *variables + strlen(name) + 1;
	return value;
}

bool venv_is_shared(char *const *variables, const char *path)
{
	auto_free char *mounts = format("%s\n%s", venv_variable(variables, "SNIP_WORKSPACE") ?: "",
					venv_variable(variables, "SNIP_MOUNTS") ?: "");
	auto_free char *first = must(strndup(path, strcspn(path, ":")));

	for (char *rest = mounts, *mount; (mount = strsep(&rest, "\n"));)
		if (*mount && path_within(first, mount))
			return true;
	return false;
}

char *venv_on_path(char *const *variables)
{
	auto_free char *path = must(strdup(venv_variable(variables, "PATH") ?: ""));

	for (char *rest = path, *dir;
	     (dir = strsep(&rest, ":")) && venv_is_shared(variables, dir);) {
		char *python = format("%s/python3", dir);

		if (access(python, X_OK) == 0)
			return python;
		free(python);
	}
	return NULL;
}

static bool has(const char *dir, const char *name)
{
	auto_free char *path = format("%s/%s", dir, name);
	struct stat st;

	return lstat(path, &st) == 0;
}

static void go_up(char *path)
{
	*(strrchr(path, '/') ?: path) = '\0';
}

/* Like realpath(), but it carries on past a name that is missing. */
static char *follow(const char *path)
{
	char here[PATH_MAX] = "", target[PATH_MAX];
	auto_free char *rest = must(strdup(path));
	int links = 0;

	for (char *at = rest, *name; (name = strsep(&at, "/"));) {
		size_t end = strlen(here);

		if (same(name, ".."))
			go_up(here);
		if (!*name || same(name, ".") || same(name, ".."))
			continue;
		format_into(here + end, sizeof(here) - end, "/%s", name);

		int size = (int)readlink(here, target, sizeof(target));
		if (size <= 0 || ++links > MAX_LINKS)
			continue;
		here[*target == '/' ? 0 : end] = '\0';
		at = format("%.*s/%s", size, target, at ?: "");
		free(rest);
		rest = at;
	}
	return must(strdup(*here ? here : "/"));
}

/* The directory of the interpreter that the environment was made from. Or NULL. */
static char *home_of(const char *prefix)
{
	auto_free char *path = format("%s/pyvenv.cfg", prefix);
	char text[64 * KIB];
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode) ||
	    read_text_at(AT_FDCWD, path, text, sizeof(text)) < 0)
		return NULL;
	for (char *rest = text + (starts_with(text, "\uFEFF") ? 3 : 0), *line;
	     (line = strsep(&rest, "\r\n"));) {
		char *key = strsep(&line, "=");

		key += strspn(key, BLANKS);
		if (!line || strncasecmp(key, "home", 4) != 0 || key[4 + strspn(key + 4, BLANKS)])
			continue;
		line += strspn(line, BLANKS);
		for (size_t size = strlen(line); size && strchr(BLANKS, line[size - 1]);)
			line[--size] = '\0';
		return *line == '/' ? follow(line) : NULL;
	}
	return NULL;
}

/* What is missing from such a place is missing on the host too. */
static bool is_shown(char *const *variables, const char *path)
{
	return path_within(path, "/usr") || venv_is_shared(variables, path);
}

static char *missing(char *const *variables, const char *prefix, const char *needs, char *dir)
{
	if (is_shown(variables, dir))
		return format("%s %s %s, which is not there: " ANEW, prefix, needs, dir);

	auto_free char *whole = must(strdup(dir));
	if (same(strrchr(dir, '/'), "/bin") && !same(dir, "/bin"))
		go_up(dir);
	return format("%s %s %s, which this run cannot see: share it with --project, or with "
		      "--mount %s",
		      prefix, needs, whole, dir);
}

static char *problem_of(char *const *variables, const char *prefix)
{
	auto_free char *link = format("%s/bin/python", prefix);
	auto_free char *real = follow(prefix), *python = follow(link), *home = home_of(prefix);
	struct stat st;

	if (stat(prefix, &st) < 0 && errno == ENOENT)
		return missing(variables, prefix, "leads to", real);
	if (access(prefix, X_OK) < 0 && (stat(prefix, &st) < 0 || S_ISDIR(st.st_mode)))
		return format("%s cannot be entered: %s", prefix, strerror(errno));
	if (!S_ISDIR(st.st_mode))
		return format("%s is a file: activate the environment or make .venv a link to it, "
			      "and use --project",
			      prefix);
	/* An interpreter that was copied would make do with the system's library. */
	if (home && access(home, F_OK) < 0)
		return missing(variables, prefix, "needs the interpreter in", home);
	if (access(link, F_OK) < 0 && !is_shown(variables, python)) {
		/* Only a directory on the way to a mount, or one of the run's own, is there. */
		if (!has(prefix, "bin"))
			return missing(variables, prefix, "leads to", real);
		return missing(variables, prefix, "needs the interpreter in", dirname(python));
	}
	if (access(link, X_OK) < 0 || stat(link, &st) < 0 || !S_ISREG(st.st_mode))
		return format("%s cannot be run, as %s is missing or no program: " ANEW, link,
			      python);
	return NULL;
}

/* An empty directory only marks where a tool is to make one, and a file names one to activate. */
static bool is_meant(char *const *variables, const char *prefix)
{
	struct stat st;

	if (stat(prefix, &st) == 0 && S_ISREG(st.st_mode)) {
		auto_free char *active = venv_on_path(variables);

		return !active;
	}
	return lstat(prefix, &st) == 0 &&
	       (!S_ISDIR(st.st_mode) || access(prefix, X_OK) < 0 || has(prefix, "pyvenv.cfg") ||
		has(prefix, "conda-meta") || has(prefix, "bin/python"));
}

struct venv venv_find(char *const *variables)
{
	const char *workspace = venv_variable(variables, "SNIP_WORKSPACE");

	if (!workspace || same(venv_variable(variables, "VIRTUAL_ENV") ?: "unset", ""))
		return (struct venv){ 0 };

	auto_free char *dir = getcwd(NULL, 0);
	for (; dir && *dir && path_within(dir, workspace); go_up(dir)) {
		auto_free char *prefix = format("%s/.venv", dir);

		if (!is_meant(variables, prefix))
			continue;

		char *problem = problem_of(variables, prefix);
		return (struct venv){ must(strdup(prefix)), problem ? printable(problem) : NULL };
	}
	return (struct venv){ 0 };
}

void venv_activate(const char *prefix, const char *path, void (*set)(char *assignment))
{
	bool is_conda = has(prefix, "conda-meta") && !has(prefix, "pyvenv.cfg");

	if (strchr(prefix, ':'))
		dprintf(STDERR_FILENO,
			"snipd: PATH cannot hold .venv/bin, whose path has a colon\n");
	else
		set(format("PATH=%s/bin%s%s", prefix, *path ? ":" : "", path));
	set(format("%s=%s", is_conda ? "CONDA_PREFIX" : "VIRTUAL_ENV", prefix));
	/* Where it has no pip, the system's must not install beside it. */
	if (getenv("PIP_BREAK_SYSTEM_PACKAGES"))
		set(format("PIP_BREAK_SYSTEM_PACKAGES=0"));
}
