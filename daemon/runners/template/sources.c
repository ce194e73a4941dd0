/*
 * Runs in a template, without privilege. Each path is watched before its stamp is read, so that no
 * change falls between the two. A template that cannot watch its sources exits.
 */
#include "runners/template/sources.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <search.h>
#include <sys/stat.h>
#include <time.h>

#include "base/util.h"
#include "runners/template/changes.h"

/* Files are stamped by a clock that may be this far behind. */
#define STAMP_LAG_S 0.01
/* In /proc/self/stat, this many fields after the program's name. */
#define START_TIME_FIELD 20

static bool changed;
static double started_s;
static void *watched;

static double seconds(struct timespec time)
{
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double now_s(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return seconds(now);
}

static double start_time_s(void)
{
	char text[1024];
	int r = read_text_at(AT_FDCWD, "/proc/self/stat", text, sizeof(text));
	const char *field = r < 0 ? NULL : strrchr(text, ')');

	for (int i = 0; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		errx(EXIT_FAILURE, "read the template's start time");
	double age_s = now_s(CLOCK_BOOTTIME) - strtod(field, NULL) / (double)sysconf(_SC_CLK_TCK);
	return now_s(CLOCK_REALTIME) - age_s - STAMP_LAG_S;
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Also watches the way there, since a folder or a link on it may be swapped. */
static void watch(const char *path, enum source_kind kind)
{
	char *key = format("%d%s", kind, path);
	struct stat st;

	if (*(char **)must(tsearch(key, &watched, compare)) != key) {
		free(key);
		return;
	}
	bool link = lstat(path, &st) == 0 && S_ISLNK(st.st_mode);
	if (changes_watch(path, link ? SOURCE_FILE : kind) < 0)
		err(EXIT_FAILURE, "watch %s", path);

	auto_free char *target = link ? realpath(path, NULL) : NULL;
	auto_free char *copy = must(strdup(path));
	if (target)
		watch(target, kind);
	watch(dirname(copy), SOURCE_PLACE);
}

/* In the template's own root and scratch space, everything is new. */
static bool is_the_hosts(const struct stat *st)
{
	struct stat root, scratch;

	return stat("/", &root) < 0 || stat("/snip", &scratch) < 0 ||
	       (st->st_dev != root.st_dev && st->st_dev != scratch.st_dev);
}

static bool is_new(const struct stat *st)
{
	double stamp_s = seconds(st->st_ctim);

	/* A stamp in the future is from a clock that was wrong. */
	return started_s <= stamp_s && stamp_s <= now_s(CLOCK_REALTIME) && is_the_hosts(st);
}

static bool file_changed(const char *path)
{
	auto_free char *copy = must(strdup(path));
	struct stat st;

	watch(path, SOURCE_FILE);
	if (stat(path, &st) == 0)
		return is_new(&st);
	for (char *above = dirname(copy); stat(above, &st) < 0; above = dirname(above))
		if (!above[1])
			return true;
	return is_the_hosts(&st);
}

static bool imports_changed(const char *path)
{
	bool found = false;
	struct stat st;

	if (stat(path, &st) < 0)
		return false;
	if (!S_ISDIR(st.st_mode))
		return file_changed(path);
	watch(path, SOURCE_IMPORTS);

	DIR *dir = stat(path, &st) == 0 && is_new(&st) ? opendir(path) : NULL;
	if (!dir)
		return false;
	for (struct dirent *entry; !found && (entry = readdir(dir));)
		found = fstatat(dirfd(dir), entry->d_name, &st, 0) == 0 &&
			changes_matter(entry->d_name, S_ISDIR(st.st_mode)) && is_new(&st);
	closedir(dir);
	return found;
}

void snip_template_depend_on(const char *path, enum source_kind kind)
{
	if (started_s == 0)
		started_s = start_time_s();
	changed |= kind == SOURCE_IMPORTS ? imports_changed(path) : file_changed(path);
}

bool sources_finish(void)
{
	FILE *maps = must(fopen("/proc/self/maps", "re"));
	auto_free char *line = NULL;

	/* A library that has been replaced is under no existing name. */
	for (size_t size = 0; getline(&line, &size, maps) > 0;) {
		char *path = strchr(line, '/');

		if (path && starts_with(strchr(line, ' '), " r-xp") &&
		    !starts_with(path, "/memfd:"))
			snip_template_depend_on(strsep(&path, "\n"), SOURCE_FILE);
	}
	(void)fclose(maps);
	tdestroy(watched, free);
	watched = NULL;
	return changed;
}
