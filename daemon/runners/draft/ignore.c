#include "runners/draft/ignore.h"

static char *in_work_tree(const struct ignore *rules, const char *path)
{
	return format("%s%s", rules->prefix, path + strlen(rules->top));
}

static void ask(struct ignore *rules, const char *path)
{
	/* "./" keeps a leading colon from being read as magic. */
	buffer_printf(&rules->questions, "./%s%c", path, '\0');
	rules->unanswered++;
}

/* For the oldest question: 1 if a pattern excludes it, 0 if none does, -1 if git has given up. */
static int hear(struct ignore *rules)
{
	auto_free char *field = NULL;
	bool excluded = false;
	size_t size = 0;
	int r = write_all(rules->checker.input, rules->questions.data, rules->questions.size);

	buffer_free(&rules->questions);
	rules->unanswered--;
	if (r < 0)
		return -1;
	/* The source, its line, the pattern and the path. */
	for (int i = 0; i < 4; i++) {
		if (getdelim(&field, &size, '\0', rules->checker.output) < 0)
			return -1;
		if (i == 2)
			excluded = field[0] && field[0] != '!';
	}
	return excluded;
}

static bool try_repository(struct ignore *rules, const char *git_dir, const char *work_tree,
			   const char *prefix)
{
	/* With an index, each answer would take a pass over it. */
	static const char *const args[] = { "check-ignore", "--no-index", "--stdin", "-zvn", NULL };
	auto_free char *probe = must(*prefix ? strndup(prefix, strlen(prefix) - 1) : strdup("x"));

	rules->checker = git_start(git_dir, work_tree, args);
	ask(rules, probe);
	int excluded = hear(rules);

	/* A repository that ignores the whole workspace is not the workspace's. */
	if (excluded < 0 || (*prefix && excluded)) {
		git_finish(&rules->checker);
		return false;
	}
	rules->git_dir = must(strdup(git_dir));
	rules->work_tree = must(strdup(work_tree));
	rules->prefix = prefix;
	return true;
}

/* A shared directory may hold the workspace, and be the top of its work tree. */
static bool try_above(struct ignore *rules)
{
	static char *workspace;

	if (!workspace)
		workspace = format("%s/", roots[DRAFT].path);
	auto_free char *above = must(strdup(roots[DRAFT].path));

	for (char *slash; (slash = strrchr(above, '/')) && slash > above;) {
		*slash = '\0';
		auto_free char *git_dir = format("%s/.git", above);

		if (access(git_dir, F_OK) == 0)
			return try_repository(rules, git_dir, above, workspace + strlen(above) + 1);
	}
	return false;
}

static void start(struct ignore *rules)
{
	if (rules->git_dir)
		return;
	auto_free char *work_tree = format("%s/%s", roots[rules->side].path, rules->top);
	auto_free char *git_dir = format("%s.git", work_tree);
	/* A .git file may point out of the workspace, by a path that works only from its place. */
	auto_free char *in_place = format("%s/%s.git", roots[DRAFT].path, rules->top);

	if (access(git_dir, F_OK) == 0) {
		if (try_repository(rules, git_dir, work_tree, "") ||
		    try_repository(rules, in_place, work_tree, ""))
			return;
		rules->blind = true;
	} else if (try_above(rules)) {
		return;
	}
	if (!try_repository(rules, git_own_directory(), work_tree, ""))
		refuse("git cannot tell what is ignored in %.300s", work_tree);
}

static void read_index(struct ignore *rules)
{
	static const char *const args[] = { "ls-files", "-z", NULL };
	struct git git = git_start(rules->git_dir, rules->work_tree, args);
	struct buffer *index = &rules->index;

	git_read(&git, index, SIZE_MAX);
	rules->blind |= git_finish(&git) != 0;
	rules->tracked = must(calloc(index->size / 2 + 1, sizeof(*rules->tracked)));
	for (size_t at = 0; at < index->size; at += strlen(index->data + at) + 1)
		rules->tracked[rules->count++] = index->data + at;
}

static int compare_whole(const void *name, const void *entry)
{
	return strcmp(name, *(const char *const *)entry);
}

static int compare_start(const void *name, const void *entry)
{
	return strncmp(name, *(const char *const *)entry, strlen(name));
}

bool ignore_tracks(struct ignore *rules, const char *path)
{
	start(rules);
	if (!rules->tracked)
		read_index(rules);
	auto_free char *name = in_work_tree(rules, path);
	char *last = name + strlen(name) - 1;

	if (*last == '/') {
		if (bsearch(name, rules->tracked, rules->count, sizeof(char *), compare_start))
			return true;
		*last = '\0'; /* it may be a submodule */
	}
	return bsearch(name, rules->tracked, rules->count, sizeof(char *), compare_whole);
}

void ignore_ask_ahead(struct ignore *rules, const char *path)
{
	start(rules);
	auto_free char *name = in_work_tree(rules, path);
	char *last = name + strlen(name) - 1;

	/* With the slash, a pattern for all that is in a directory would match it too. */
	if (*last == '/')
		*last = '\0';
	ask(rules, name);
}

bool ignore_leaves_out(struct ignore *rules, const char *path)
{
	if (!rules->unanswered)
		ignore_ask_ahead(rules, path);
	int excluded = hear(rules);

	if (excluded < 0)
		refuse("git cannot tell whether %.300s is ignored", path);
	if (!excluded || ignore_tracks(rules, path))
		return false;
	/* Any of the host's files may be tracked, so it is better offered than lost. */
	return !(rules->blind && rules->side == HOST);
}

void ignore_free(struct ignore *rules)
{
	if (rules->checker.pid)
		git_finish(&rules->checker);
	free(rules->git_dir);
	free(rules->work_tree);
	free(rules->tracked);
	buffer_free(&rules->index);
}
