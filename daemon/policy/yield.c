/* A shipped section with `yields` makes way for an administrator's own of the same name. */
#include "policy/policy.h"

static bool is_redefined(const struct section *section)
{
	bool yields = false, redefined = false;

	for (const struct setting *s = section->settings; s; s = s->next) {
		if (s->key == KEY_YIELDS)
			yields = s->value.number;
		else if (s->drop_in && section->kind == IN_TIER && s->key == KEY_WORKSPACE)
			redefined = s->value.number != ACCESS_DRAFT;
		else if (s->drop_in && section->kind == IN_LANGUAGE && s->key == KEY_COMMAND)
			redefined = (redefined || !s->append) &&
				    !value_mentions(&s->value, "{program}");
		else if (s->drop_in && (s->key == KEY_EXTENDS || s->key == KEY_ENGINE))
			return yields;
	}
	return yields && redefined;
}

/* What the shipped files grant is their own tier, and not whatever has taken its name. */
static void withdraw(struct policy *policy, const char *tier)
{
	FOR_EACH_SECTION(section, policy, ~0U) {
		for (struct setting *s = section->settings; s; s = s->next) {
			struct value *list = &s->value;
			const struct item *item =
				s->key == KEY_TIERS && !s->drop_in ? value_find(list, tier) : NULL;

			if (item)
				list->items[item - list->items] = list->items[--list->count];
		}
	}
}

void policy_give_way(struct policy *policy)
{
	FOR_EACH_SECTION(section, policy, IN_LANGUAGE | IN_TIER) {
		if (!is_redefined(section))
			continue;
		/* A runtime still needs its settings, whatever starts it. */
		for (struct setting **link = &section->settings; *link;)
			if ((*link)->drop_in || (*link)->key == KEY_SYSTEM)
				link = &(*link)->next;
			else
				*link = (*link)->next;
		if (section->kind == IN_TIER)
			withdraw(policy, section->name);
	}
}
