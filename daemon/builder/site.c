#include "builder/site.h"

bool site_take_steps(struct site *site, const struct step *steps, struct note *failure)
{
	for (const struct step *step = steps; step->name; step++) {
		int r = step->apply(site);

		if (r >= 0)
			continue;
		*failure = (struct note){ .type = NOTE_FAILED, .value = -r };
		FORMAT(failure->step, "%s%s%s", step->name, site->parts.culprit ? " " : "",
		       site->parts.culprit ?: "");
		return false;
	}
	return true;
}
