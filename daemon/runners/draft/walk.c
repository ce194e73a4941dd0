/*
 * Finds the files at which the draft may differ from the host. It looks only where the run has
 * written, and through the directories that the run has made, removed or moved.
 */
#include <dirent.h>
#include <fcntl.h>
#include <search.h>

#include "base/gitdir.h"
#include "runners/draft/ignore.h"

struct folder {
	const char *path; /* "", or ending in a slash */
	bool on[SIDES];   /* which sides have a directory here */
	bool merged;      /* a name that is not in UPPER shows the host's file */
	bool changed;     /* on the host, or the nearest folder above that the host has */
	struct ignore *rules[UPPER];
	struct stat repository; /* where the host's nearest .git leads, in either view */
	struct scan *scan;
	size_t unsettled; /* the scan's last files, of which git has yet to answer */
	int64_t since_ns;
};

static void walk_folder(struct folder folder);

static struct stat look(const struct folder *folder, enum side side, const char *path)
{
	struct stat st;

	if (folder->on[side] && fstatat(roots[side].fd, path, &st, AT_SYMLINK_NOFOLLOW) == 0)
		return st;
	if (folder->on[side] && errno != ENOENT)
		need(-errno, "look at", path);
	return (struct stat){ 0 };
}

/*
 * The host's rules judge what the host has, so a run that edits .gitignore or the index neither
 * hides a change to it nor reaches an ignored file. The draft's rules judge what is new.
 */
static bool is_left_out(const struct folder *folder, const char *path, bool on_host)
{
	if (on_host)
		return ignore_leaves_out(folder->rules[HOST], path);
	return ignore_leaves_out(folder->rules[DRAFT], path) &&
	       !ignore_tracks(folder->rules[HOST], path);
}

/* Drops the ignored ones among the files that have been asked about. */
static void settle(struct folder *folder)
{
	struct scan *scan = folder->scan;
	const struct file *end = scan->files + scan->count;

	scan->count -= folder->unsettled;
	folder->unsettled = 0;
	for (struct file *file = scan->files + scan->count; file < end; file++) {
		if (is_left_out(folder, file->path, file->host.mode)) {
			free(file->path);
			continue;
		}
		file->missed = !file->host.mode && folder->changed &&
			       ignore_tracks(folder->rules[HOST], file->path);
		scan->files[scan->count++] = *file;
	}
}

static void visit_file(struct folder *folder, const char *path, const struct stat *st)
{
	struct file file = { .folder_changed = folder->changed };
	struct scan *scan = folder->scan;

	if (blob_mode(&st[DRAFT]))
		file.draft = (struct version){ .mode = blob_mode(&st[DRAFT]), .st = st[DRAFT] };
	if (blob_mode(&st[HOST]))
		file.host = (struct version){ .mode = blob_mode(&st[HOST]), .st = st[HOST] };
	if (!file.draft.mode && !file.host.mode)
		return;
	file.path = must(strdup(path));
	if (blob_mode(&st[UPPER]))
		file.written_ns = ns_of(st[UPPER].st_ctim);
	if (file.written_ns && st[DRAFT].st_ino != st[UPPER].st_ino)
		file.source_ino = layer_ino(&st[DRAFT]);
	if (scan->count % 1024 == 0)
		scan->files = must(reallocarray(scan->files, scan->count + 1024, sizeof(file)));
	scan->files[scan->count++] = file;

	struct ignore *rules = folder->rules[file.host.mode ? HOST : DRAFT];

	ignore_ask_ahead(rules, path);
	folder->unsettled++;
	if (rules->questions.size > IGNORE_AHEAD_BYTES)
		settle(folder);
}

static void visit_folder(const struct folder *parent, const char *path, const struct stat *st)
{
	auto_free char *slashed = format("%s/", path);
	struct folder folder = *parent;

	if (is_same_file(&folder.repository, &st[HOST]) ||
	    is_same_file(&folder.repository, &st[DRAFT]))
		return;
	folder.path = slashed;
	for (enum side side = 0; side < SIDES; side++)
		folder.on[side] = S_ISDIR(st[side].st_mode);
	if ((!folder.on[HOST] || is_left_out(parent, slashed, true)) &&
	    (!folder.on[DRAFT] || is_left_out(parent, slashed, false)))
		return;
	/* A directory takes the number of the host's one that shows through it, if any does. */
	folder.merged = folder.on[DRAFT] && folder.on[HOST] &&
			st[DRAFT].st_ino != st[UPPER].st_ino &&
			layer_ino(&st[DRAFT]) == layer_ino(&st[HOST]);
	if (folder.on[HOST])
		folder.changed = ns_of(st[HOST].st_ctim) > folder.since_ns;
	walk_folder(folder);
}

static void visit(const void *node, VISIT order, void *context)
{
	if (order != postorder && order != leaf)
		return;
	struct folder *folder = context;
	auto_free char *path = format("%s%s", folder->path, *(char *const *)node);
	struct stat st[SIDES];

	for (enum side side = 0; side < SIDES; side++)
		st[side] = look(folder, side, path);
	folder->scan->fingerprint += st[UPPER].st_ino + (uint64_t)ns_of(st[UPPER].st_ctim);
	visit_file(folder, path, st);
	if (S_ISDIR(st[DRAFT].st_mode) || S_ISDIR(st[HOST].st_mode)) {
		settle(folder);
		visit_folder(folder, path, st);
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void list(const struct folder *folder, enum side side, void **names)
{
	const char *path = *folder->path ? folder->path : ".";

	if (!folder->on[side])
		return;
	int fd = or_errno(openat(roots[side].fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	DIR *dir = must(fdopendir(need(fd, "list", path)));

	for (struct dirent *entry; (errno = 0, entry = readdir(dir));)
		if (path_is_plain(entry->d_name) && strcasecmp(entry->d_name, ".git") &&
		    !tfind(entry->d_name, names, compare_names))
			must(tsearch(must(strdup(entry->d_name)), names, compare_names));
	need(-errno, "list", path);
	closedir(dir);
}

static void walk_folder(struct folder folder)
{
	auto_ignore struct ignore draft = { .side = DRAFT, .top = folder.path };
	auto_ignore struct ignore host = { .side = HOST, .top = folder.path };
	auto_free char *git = format("%s.git", folder.path);
	void *names = NULL;

	/* A submodule or a nested repository has rules of its own. */
	if (!*folder.path || look(&folder, DRAFT, git).st_mode)
		folder.rules[DRAFT] = &draft;
	if (!*folder.path || look(&folder, HOST, git).st_mode) {
		folder.rules[HOST] = &host;
		gitdir_look(roots[HOST].fd, folder.path, &folder.repository);
	}
	list(&folder, UPPER, &names);
	if (!folder.merged) {
		list(&folder, DRAFT, &names);
		list(&folder, HOST, &names);
	}
	twalk_r(names, visit, &folder);
	settle(&folder);
	tdestroy(names, free);
}

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}

void walk(struct scan *scan, int64_t since_ns)
{
	struct folder top = {
		.path = "",
		.on = { true, true, true },
		.merged = true,
		.scan = scan,
		.since_ns = since_ns,
	};

	top.changed = ns_of(look(&top, HOST, ".").st_ctim) > since_ns;
	walk_folder(top);
	if (scan->count)
		qsort(scan->files, scan->count, sizeof(*scan->files), compare_files);
}
