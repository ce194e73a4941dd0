#include "lib/failure.h"

struct label find_other_tier(const struct failure *f, tier_test *fits, const char *wanted)
{
	FOR_EACH_ITEM(name, json_get(f->language, "tiers")) {
		struct label label = label_of(name);

		if (!same(label.text, f->tier_name.text) &&
		    fits(f, info_tier(f->run->info, label.text), wanted))
			return label;
	}
	return (struct label){ "" };
}

bool is_not_pure(UNUSED const struct failure *f, struct json tier, UNUSED const char *none)
{
	return !json_is_true(json_get(tier, "pure"));
}

bool reaches_host(UNUSED const struct failure *f, struct json tier, const char *host)
{
	FOR_EACH_ITEM(item, json_get(tier, "allow_hosts")) {
		struct label listed = label_of(item);
		size_t tail = strlen(listed.text) - 1;

		if (!host || strcasecmp(listed.text, host) == 0 ||
		    (starts_with(listed.text, "*.") && strlen(host) > tail &&
		     strcasecmp(host + strlen(host) - tail, listed.text + 1) == 0))
			return true;
	}
	return false;
}

void offer_tier(struct buffer *out, const struct failure *f, const char *tier, const char *remedy)
{
	if (!*tier)
		buffer_printf(out, "ask the administrator to %s\n", remedy);
	else if (f->run->write_tier && same(tier, f->run->write_tier))
		buffer_puts(out, "use the tool repl_write\n");
	else if (f->run->by_model)
		buffer_printf(out, "the user can offer you the tier %s\n", tier);
	else
		buffer_printf(out, "try --tier %s\n", tier);
}
