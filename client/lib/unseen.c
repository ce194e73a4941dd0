#include "lib/unseen.h"

static bool tells_of_absence(const char *line)
{
	static const char *const phrases[] = {
		"No such file", "ENOENT",          "not found",           "does not exist",
		"cannot open",  "Cannot find mod", "No files found that",
	};

	for (size_t i = 0; i < COUNT(phrases); i++)
		if (strcasestr(line, phrases[i]))
			return true;
	return false;
}

static bool is_shown(const char *path, struct json request, bool may_look)
{
	static const char *const always[] = { "/snip", "/usr",  "/bin", "/sbin", "/lib",
					      "/dev",  "/proc", "/sys", "/run" };
	struct label workspace = reply_label(request, "workspace");

	for (size_t i = 0; i < COUNT(always); i++)
		if (path_within(path, always[i]))
			return true;
	FOR_EACH_ITEM(mount, json_get(request, "mounts"))
		if (path_within(path, label_of(mount).text))
			return true;
	if (*workspace.text && path_within(path, workspace.text))
		return true;
	return may_look ? access(path, F_OK) < 0 : path_within(path, "/tmp");
}

struct label unseen_path(const char *errors, struct json request, bool may_look)
{
	auto_free char *lines = must(strdup(errors));
	struct label path;

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		if (!tells_of_absence(line))
			continue;
		for (const char *at = line; (at = strchr(at, '/')); at++) {
			int before = at == line ? ' ' : at[-1];
			size_t size = strcspn(at, before == '\'' || before == '"' ? "'\"" : " :,)");

			if (!strchr(" '\"(", before) || size < 2)
				continue;
			FORMAT(path.text, "%.*s", (int)size, at);
			if (!is_shown(path.text, request, may_look))
				return path;
			at += size - 1;
		}
	}
	return (struct label){ "" };
}
