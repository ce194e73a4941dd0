#include "base/glob.h"

#include <fnmatch.h>

static const char *next_part(const char *path)
{
	const char *slash = strchr(path, '/');

	return slash ? slash + 1 : NULL;
}

static bool part_matches(const char *pattern, const char *path)
{
	auto_free char *glob = must(strndup(pattern, strcspn(pattern, "/")));
	auto_free char *name = must(strndup(path, strcspn(path, "/")));

	return fnmatch(glob, name, FNM_PERIOD) == 0;
}

/* Only the latest ** is ever retried, so the work is bounded by the product of the two depths. */
bool glob_matches(const char *pattern, const char *path)
{
	const char *retry_pattern = NULL, *retry_path = NULL;

	while (path) {
		if (pattern && (starts_with(pattern, "**/") || same(pattern, "**"))) {
			pattern = retry_pattern = next_part(pattern) ?: "*";
			retry_path = path;
		} else if (pattern && part_matches(pattern, path)) {
			pattern = next_part(pattern);
			path = next_part(path);
		} else if (retry_path && *retry_path != '.') {
			pattern = retry_pattern;
			path = retry_path = next_part(retry_path);
		} else {
			return false;
		}
	}
	return !pattern;
}
