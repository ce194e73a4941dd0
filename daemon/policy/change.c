#include "policy/change.h"

static bool same_value(enum key key, const struct value *a, const struct value *b)
{
	if (!a->rule != !b->rule || a->number != b->number || a->count != b->count ||
	    (a->rule && policy_keys[key].type == TEXT && !same(a->text, b->text)))
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (!same(a->items[i].text, b->items[i].text))
			return false;
	return true;
}

static bool spares(const struct value *before, const struct value *after, bool same_filter)
{
	for (enum key key = 0; key < KEY_COUNT; key++) {
		const struct value *a = &before[key], *b = &after[key];
		enum on_reload rule = policy_keys[key].on_reload;

		if ((rule == END && !same_value(key, a, b)) ||
		    (rule == LOWERED && b->number < a->number) ||
		    (rule == TOGGLED && !a->rule != !b->rule) || (rule == FILTER && !same_filter))
			return false;
	}
	return true;
}

bool change_spares_profile(const struct profile *before, const struct profile *after)
{
	const struct sock_fprog *a = &before->filter->program, *b = &after->filter->program;

	return same(before->language->name, after->language->name) &&
	       spares(before->values, after->values,
		      a->len == b->len &&
			      memcmp(a->filter, b->filter, a->len * sizeof(*a->filter)) == 0);
}

bool change_spares_section(const struct section *before, const struct section *after)
{
	return spares(before->values, after->values, true);
}
