#include "policy/checkpoints.h"

int checkpoints_check(const char *names, const struct ask *ask, const struct profile *profile,
		      struct cause *why)
{
	const struct value *most = &profile->values[KEY_MAX_CHECKPOINTS];
	char copy[CHECKPOINTS_SIZE], *rest = FORMAT(copy, "%s", names);
	bool found = !*ask->restore, is_new = *ask->checkpoint;
	auto_buffer struct buffer list = { 0 };
	uint64_t count = 0;

	for (const char *name; (name = strtok_r(rest, " ", &rest)); count++) {
		found |= same(name, ask->restore);
		is_new &= !same(name, ask->checkpoint);
		buffer_printf(&list, "%s%s", count ? ", " : "", name);
	}
	if (!found)
		return because(why, CAUSE_NO_CHECKPOINT, ask->session, ask->restore,
			       list.data ?: "");
	if (is_new && count >= most->number)
		return because(why, CAUSE_TOO_MANY_CHECKPOINTS, DECIMAL(most->number),
			       most->rule ?: "max_checkpoints", list.data ?: "");
	return 0;
}
