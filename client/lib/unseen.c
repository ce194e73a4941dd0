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

static bool is_shown(const char *path, struct json request)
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
	return *workspace.text && path_within(path, workspace.text);
}

static bool is_unseen(const char *path, struct json request, bool may_look)
{
	return !is_shown(path, request) &&
	       (may_look ? access(path, F_OK) == 0 : !path_within(path, "/tmp"));
}

static struct label up_to(const char *text, const char *ends)
{
	size_t size = strcspn(text, ends);
	struct label path;

	while (size && text[size - 1] == ' ')
		size--;
	FORMAT(path.text, "%.*s", (int)size, text);
	return path;
}

struct label unseen_path(const char *errors, struct json request, bool may_look)
{
	auto_free char *lines = must(strdup(errors));

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		if (!tells_of_absence(line))
			continue;
		for (const char *at = line; (at = strchr(at, '/')); at++) {
			int before = at == line ? ' ' : at[-1];
			bool is_quoted = before == '\'' || before == '"';
			/* Without quotes, a space may or may not end it. */
			struct label word = up_to(at, is_quoted ? "'\"" : " :,)");
			struct label words = up_to(at, is_quoted ? "'\"" : ":,()");

			if (!strchr(" '\"(", before) || !word.text[1] ||
			    is_shown(words.text, request))
				continue;
			if (is_unseen(word.text, request, may_look))
				return word;
			if (may_look && is_unseen(words.text, request, may_look))
				return words;
		}
	}
	return (struct label){ "" };
}
