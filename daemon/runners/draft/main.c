/* snip-draft patch|after|before WORKSPACE MAX_PATCH_BYTES: see "In a draft" in ../README.md. */
#include <fcntl.h>
#include <signal.h>

#include "base/units.h"
#include "runners/draft/draft.h"

struct root roots[SIDES] = {
	[HOST] = { "/snip/draft/base" },
	[UPPER] = { "/snip/draft/upper" },
};

static void refuse_conflicts(const struct scan *scan)
{
	auto_buffer struct buffer names = { 0 };
	size_t count = 0;

	FOR_EACH_FILE(file, scan)
		if (file->verdict == CONFLICT && count++ < 5)
			buffer_printf(&names, "%s%.100s", count > 1 ? ", " : "", file->path);
	if (count > 5)
		buffer_printf(&names, " and %zu more", count - 5);
	if (count)
		refuse("%s changed on the host as well as in the draft, and a patch would undo "
		       "that: start again, or in a session make the draft's copy the same as the "
		       "one in %s, and redo the edit in a later call",
		       names.data, roots[HOST].path);
}

int main(int argc, char **argv)
{
	auto_buffer struct buffer patch = { 0 };
	struct scan scan = { 0 };
	uint64_t limit;

	if (argc != 4 || parse_number(argv[3], 1, &limit) < 0 ||
	    !(same(argv[1], "patch") || same(argv[1], "after") || same(argv[1], "before")))
		return 2;
	bool before = same(argv[1], "before");

	signal(SIGPIPE, SIG_IGN);
	roots[DRAFT].path = argv[2];
	for (struct root *root = roots; root < roots + SIDES; root++)
		root->fd = need(or_errno(open(root->path, O_PATH | O_DIRECTORY | O_CLOEXEC)),
				"open", root->path);

	if (before)
		repository_before_call();
	else
		repository_after_call();
	walk(&scan, history_load());
	history_judge(&scan, before);
	if (before)
		follow_host(&scan);
	history_save(&scan);
	if (!same(argv[1], "patch"))
		return 0;

	report_changes(&scan, limit);
	refuse_conflicts(&scan);
	patch_make(&scan, limit, &patch);
	report_patch(&patch);
	return 0;
}
