#include "monitor/proxy.h"

#include "host/disposal.h"
#include "host/ids.h"
#include "host/spawn.h"
#include "policy/plan.h"
#include "sandbox/process.h"

int proxy_start(struct proxy *proxy, const struct profile *profile, int listener)
{
	TRY(proxy->page_fd = plan_proxy(profile));
	TRY(id_lease(&proxy->id));
	return proxy->pidfd = spawn_jailed(PROGRAM_PROXY, proxy->id, daemon_limit(KEY_PROXY_MEMORY),
					   0, listener, &monitor.policy->proxy_filter->program,
					   proxy->page_fd);
}

bool proxy_read_tally(const struct proxy *proxy, struct proxy_tally *tally)
{
	memset(tally, 0, sizeof(*tally));
	if (proxy->page_fd < 0 || pread(proxy->page_fd, tally, sizeof(*tally), 0) < 0)
		return false;
	for (size_t i = 0; i < MAX_TALLIED_HOSTS; i++) {
		tally->reached[i][HOST_SIZE - 1] = tally->refused[i][HOST_SIZE - 1] = '\0';
		printable(tally->reached[i]);
		printable(tally->refused[i]);
	}
	return true;
}

void proxy_stop(struct proxy *proxy)
{
	process_kill(proxy->pidfd);
	if (proxy->id != NO_ID)
		dispose_of(proxy->pidfd, 0, proxy->id, NO_ID, NO_ID);
	close_fd(&proxy->page_fd);
	*proxy = NO_PROXY;
}
