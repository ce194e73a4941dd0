#include "monitor/proxy.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "monitor/ids.h"
#include "monitor/remains.h"
#include "sandbox/process.h"

int proxy_start(struct proxy *proxy, const struct profile *profile, int listener)
{
	auto_buffer struct buffer page = { 0 };
	struct proxy_page head = { .max_connections =
					   profile->values[KEY_NETWORK_CONNECTIONS].number,
				   .max_bytes = profile->values[KEY_NETWORK_BYTES].number };

	buffer_add(&page, &head, offsetof(struct proxy_page, allow_hosts));
	FOR_EACH_ITEM(host, &profile->values[KEY_ALLOW_HOSTS])
		buffer_add(&page, host->text, strlen(host->text) + 1);
	TRY_SYS(proxy->page_fd = memfd_create("proxy", MFD_CLOEXEC | MFD_ALLOW_SEALING));
	TRY(write_all(proxy->page_fd, page.data, page.size + 1));
	TRY_SYS(fcntl(proxy->page_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL));
	TRY(id_lease(&proxy->id));
	return proxy->pidfd = spawn_helper(monitor.proxy_program_fd, "snipd-proxy", proxy->id,
					   daemon_limit(KEY_PROXY_MEMORY), listener,
					   monitor.policy->proxy_filter, proxy->page_fd);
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
		remains_dispose(proxy->pidfd, 0, proxy->id, NO_ID, NO_ID);
	close_fd(&proxy->page_fd);
	*proxy = NO_PROXY;
}
