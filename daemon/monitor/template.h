/* The monitor's hold on a template: a warm interpreter that forks runners into new sandboxes. */
#pragma once

#include "monitor/monitor.h"

struct template
{
	const struct profile *profile;
	id_t id;
	int socket, pidfd;
	sd_event_source *news;
	uint64_t started_us, forks;
	enum {
		TEMPLATE_WARMING,
		TEMPLATE_READY,
		TEMPLATE_BROKEN,
		TEMPLATE_DIED,
		TEMPLATE_STALE /* files that it has loaded have changed on the host */
	} state;
};

/* One that cannot be started comes back broken. `preload` may be NULL. */
struct template *template_start(const struct profile *profile, const struct section *preload);

/* True once it has forked or lived as much as policy allows, or has died after getting ready. */
bool template_is_spent(const struct template *template);

/* For one that has ended, spoken out of turn or let a sandbox wait too long. */
void template_give_up(struct template *template);

/* Lets it finish the orders that it has. */
void template_free(struct template *template);
