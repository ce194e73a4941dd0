#include "lib/survey.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/screen.h"

#define MAX_LINKS 40
#define MAX_FILE_BYTES (256 * KIB)

const char *survey_text(const char *pattern, ...)
{
	static struct words kept;
	char *text;
	va_list args;

	va_start(args, pattern);
	if (vasprintf(&text, pattern, args) < 0)
		abort();
	va_end(args);
	words_add(&kept, text);
	return text;
}

const char *survey_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	return survey_text("%.*s", slash ? (int)(slash - path) : 0, path);
}

bool survey_has(const char *dir, const char *name)
{
	return faccessat(AT_FDCWD, survey_text("%s/%s", dir, name), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

const char *survey_real(const char *path)
{
	char real[PATH_MAX];

	return realpath(path, real) ? survey_text("%s", real) : "";
}

const char *survey_read(const char *dir, const char *name)
{
	const char *path = survey_text("%s/%s", dir, name);
	auto_buffer struct buffer text = { 0 };
	struct stat st;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode) || !st.st_size)
		return "";

	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || buffer_read(&text, fd, MAX_FILE_BYTES) <= 0)
		return "";
	return survey_text("%s", text.data + (starts_with(text.data, "\uFEFF") ? 3 : 0));
}

const char *survey_value(const char *text, const char *key, char separator)
{
	for (const char *at = text; *(at += strspn(at, " \t\r\n")); at += strcspn(at, "\n")) {
		if (strncasecmp(at, key, strlen(key)) != 0)
			continue;
		at += strlen(key) + strspn(at + strlen(key), " \t");
		if (*at != separator)
			continue;
		at += 1 + strspn(at + 1, " \t");

		int size = (int)strcspn(at, "\r\n");
		const char *end =
			size && strchr("\"'", *at) ? memchr(at + 1, *at, size - 1U) : NULL;

		if (end)
			return survey_text("%.*s", (int)(end - at - 1), at + 1);
		while (size && strchr(" \t", at[size - 1]))
			size--;
		return survey_text("%.*s", size, at);
	}
	return NULL;
}

static bool is_shared(const struct project *project, const char *path)
{
	for (size_t i = 0; i < project->mounts.count; i++)
		if (path_within(path, project->mounts.items[i]))
			return true;
	return path_within(path, project->workspace);
}

/*
 * Follows the links in shared directories, or with `crossed` every link; that is then set if the
 * way led through the workspace. Gives "" for a path that is too long, or loops.
 */
static const char *walk(const struct project *project, const char *path, bool *crossed)
{
	char here[PATH_MAX] = "", target[PATH_MAX];
	int links = 0;

	for (size_t size; (size = strcspn(path += strspn(path, "/"), "/"));) {
		const char *part = path;
		size_t end = strlen(here);
		bool follow = crossed || is_shared(project, here);

		path += size;
		if (size <= 2 && strspn(part, ".") >= size) {
			if (size == 2 && end)
				*strrchr(here, '/') = '\0';
			continue;
		}
		if (end + size + 2 > sizeof(here))
			return "";
		if (crossed)
			*crossed |= path_within(here, project->workspace);
		format_into(here + end, sizeof(here) - end, "/%.*s", (int)size, part);

		ssize_t length = follow ? readlink(here, target, sizeof(target)) : -1;
		if (length <= 0)
			continue;
		if (++links > MAX_LINKS)
			return "";
		here[*target == '/' ? 0 : end] = '\0';
		path = survey_text("%.*s%s", (int)length, target, path);
	}
	return survey_text("%s", *here ? here : "/");
}

const char *survey_resolve(const struct project *project, const char *dir, const char *path)
{
	return walk(project, survey_text("%s/%s", *path == '/' ? "" : dir, path), NULL);
}

static bool is_system(const char *path)
{
	static const char *const dirs[] = { "/usr", "/bin",  "/sbin", "/lib", "/lib64",  "/etc",
					    "/dev", "/proc", "/sys",  "/run", "/var/lib" };

	for (size_t i = 0; i < COUNT(dirs); i++)
		if (path_within(path, dirs[i]))
			return true;
	return false;
}

bool survey_is_settled(const struct project *project, const char *path)
{
	return is_shared(project, path) || is_system(path);
}

static bool holds_home_of(uid_t uid, const char *dir)
{
	const struct passwd *user = getpwuid(uid);

	return user && path_within(survey_real(user->pw_dir), dir);
}

bool survey_holds_home(const char *dir)
{
	const char *real = survey_real(*dir ? dir : "/"), *homes = survey_real("/home");
	struct stat st;

	if (stat(real, &st) < 0)
		return false;
	return path_within(survey_real(getenv("HOME") ?: "/"), real) ||
	       holds_home_of(getuid(), real) || holds_home_of(st.st_uid, real) ||
	       (*homes && (path_within(homes, real) || same(survey_parent(real), homes)));
}

const char *survey_secret(const char *dir)
{
	static const char *const names[] = {
		".aws",
		".condarc",
		".config",
		".env",
		".git",
		".git-credentials",
		".gnupg",
		".netrc",
		".npmrc",
		".pypirc",
		".ssh",
		"condarc",
		"credentials",
		"credentials.toml",
		"conda-meta/state",
		"envs",
		"etc/npmrc",
		"pip.conf",
		"pkgs",
		"share/keyrings",
		"etc/conda/activate.d/env_vars.sh",
	};

	for (size_t i = 0; i < COUNT(names); i++)
		if (survey_has(dir, names[i]))
			return names[i];
	return NULL;
}

bool survey_refuse(const char *dir, const char *what, const char *why)
{
	note("not sharing %s as %s: %s. Only --mount would share it", *dir ? dir : "/", what, why);
	return false;
}

/* NULL if `dir` may be shared under that name. */
static const char *objection(const struct project *project, const char *dir)
{
	bool crossed = false;

	if (survey_holds_home(dir))
		return "it is a home directory, or holds one";
	if (is_system(survey_real(dir)))
		return "it leads to a directory of the system's";
	/* A run that may write could make such a name lead elsewhere for the next. */
	if (!*walk(project, dir, &crossed) || crossed)
		return "the way to it leads back through the project";
	return NULL;
}

/* A program may know its files by their real path as well. */
static void add_mount(struct project *project, const char *dir)
{
	const char *real = survey_real(dir);

	if (!is_shared(project, dir))
		words_add(&project->mounts, dir);
	if (!is_shared(project, real))
		words_add(&project->mounts, real);
}

bool survey_share(struct project *project, const char *dir, const char *what)
{
	if (survey_is_settled(project, dir))
		return true;

	const char *why = objection(project, dir);
	if (why)
		return survey_refuse(dir, what, why);
	add_mount(project, dir);
	note("sharing %s: %s", what, dir);
	return true;
}

/* Where pyenv, uv, nvm and rustup give each version a directory of its own. */
static bool is_one_version(const char *real)
{
	const char *above = basename(survey_parent(real));

	return same(above, "versions") || same(above, "python") || same(above, "node") ||
	       same(above, "toolchains");
}

bool survey_share_installation(struct project *project, const char *prefix, const char *what)
{
	static const char *const parts[] = { "bin", "lib", "lib64", "include" };
	const char *real = survey_real(prefix), *why = objection(project, prefix);
	auto_buffer struct buffer shared = { 0 };

	if (survey_is_settled(project, prefix))
		return true;
	if (same(basename(real), ".local") ||
	    (*basename(real) == '.' && survey_holds_home(survey_parent(real))))
		why = "other programs keep their files there too";
	if (why)
		return survey_refuse(prefix, what, why);
	if (is_one_version(real) && !survey_secret(real))
		return survey_share(project, prefix, what);
	for (size_t i = 0; i < COUNT(parts); i++) {
		const char *part = survey_text("%s/%s", prefix, parts[i]);

		if (!same(survey_real(part), survey_text("%s/%s", real, parts[i])))
			continue;
		add_mount(project, part);
		buffer_printf(&shared, "%s%s", shared.size ? "," : "", parts[i]);
	}
	if (!shared.size)
		return survey_refuse(prefix, what, "it holds only links");
	note("sharing %s: %s/{%s}", what, prefix, shared.data);
	return true;
}
