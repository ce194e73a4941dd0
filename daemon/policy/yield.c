/* A shipped language with `yields` makes way for an administrator's own of the same name. */
#include "policy/policy.h"

static bool is_redefined(const struct section *language)
{
	bool yields = false, redefined = false;

	for (const struct setting *s = language->settings; s; s = s->next) {
		if (s->key == KEY_YIELDS)
			yields = s->value.number;
		else if (s->drop_in && s->key == KEY_COMMAND)
			redefined = (redefined || !s->append) &&
				    !value_mentions(&s->value, "{program}");
		else if (s->drop_in && (s->key == KEY_EXTENDS || s->key == KEY_ENGINE))
			return yields;
	}
	return yields && redefined;
}

void policy_give_way(struct policy *policy)
{
	FOR_EACH_SECTION(language, policy, IN_LANGUAGE) {
		if (!is_redefined(language))
			continue;
		/* The runtime still needs its settings, whatever starts it. */
		for (struct setting **link = &language->settings; *link;)
			if ((*link)->drop_in || (*link)->key == KEY_SYSTEM)
				link = &(*link)->next;
			else
				*link = (*link)->next;
	}
}
