/* A draft's patch. It is refused with a reason, or names only plain paths outside .git. */
#include "../fuzz.h"

#include "lib/patch.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	auto_buffer struct buffer why = { 0 }, old = { 0 };
	auto_patch struct patch patch = { 0 };
	size_t room = MIB;

	if (patch_parse(data, size, &patch, &why) < 0) {
		assert(why.size);
		return 0;
	}
	for (size_t i = 0; i < patch.count; i++)
		assert(path_is_plain(patch.changes[i].path) &&
		       !patch_path_in_git(patch.changes[i].path));
	buffer_puts(&old, "a\nb\nc");
	for (size_t i = 0; i < patch.part_count; i++) {
		auto_buffer struct buffer new = { 0 };

		hunks_apply(&patch.parts[i], &old, &new, &room);
		assert(new.size <= MIB + size);
	}
	return 0;
}
