/* Runs in a template, without privilege. inotify sees the host's writes through its mounts. */
#include "runners/template/changes.h"

#include <ctype.h>
#include <sys/inotify.h>

#include "base/util.h"

static int watcher = -1;

int changes_watch(const char *path, enum source_kind kind)
{
	/* A file that is replaced or removed while it is mapped shows only as IN_ATTRIB. */
	static const uint32_t masks[] = {
		[SOURCE_FILE] = IN_MODIFY | IN_ATTRIB | IN_DONT_FOLLOW,
		[SOURCE_IMPORTS] = IN_MODIFY | IN_CREATE | IN_DELETE | IN_MOVE,
		[SOURCE_PLACE] = 0,
	};

	if (watcher < 0)
		TRY_SYS(watcher = inotify_init1(IN_CLOEXEC | IN_NONBLOCK));

	int r = or_errno(inotify_add_watch(
		watcher, path, masks[kind] | IN_MOVE_SELF | IN_DELETE_SELF | IN_MASK_ADD));
	return r == -ENOENT || r == -ENOTDIR || r == -EACCES ? 0 : MIN(r, 0);
}

bool changes_matter(const char *name, bool directory)
{
	static const char *const endings[] = { ".py", ".pyc", ".so", ".pth", ".rb", ".gemspec" };
	const char *ending = strrchr(name, '.');

	/* A name without a dot may be a link to a package. */
	if (!ending)
		return !same(name, "__pycache__");
	/* Ruby names folders after its version. */
	if (directory)
		return same(ending, ".dist-info") || same(ending, ".egg-info") ||
		       isdigit((unsigned char)*name);
	for (size_t i = 0; i < COUNT(endings); i++)
		if (same(ending, endings[i]))
			return true;
	return false;
}

int changes_fd(void)
{
	return watcher;
}

static bool is_change(const struct inotify_event *event)
{
	/* No name: it is about the watched thing itself, or events were lost. */
	if (event->len == 0)
		return true;
	if (event->mask & IN_MODIFY && !strchr(event->name, '.'))
		return false;
	return changes_matter(event->name, event->mask & IN_ISDIR);
}

bool changes_found(void)
{
	char events[4096] __attribute__((aligned(__alignof__(struct inotify_event))));
	ssize_t size = read(watcher, events, sizeof(events));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(events + at);

		if (is_change(event))
			return true;
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return false;
}
