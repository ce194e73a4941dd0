#include "proxy/tally.h"

#include <sys/mman.h>
#include <sys/stat.h>

static struct proxy_page *page;

int tally_open(int page_fd)
{
	struct stat st;

	TRY_SYS(fstat(page_fd, &st));
	page = mmap(NULL, (size_t)st.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, page_fd, 0);
	return page == MAP_FAILED ? -errno : rules_load(page->allow_hosts);
}

static void note(char (*hosts)[HOST_SIZE], const struct host *host)
{
	struct host_text name = rules_host_text(host);

	for (size_t i = 0; i < MAX_TALLIED_HOSTS; i++) {
		if (!*hosts[i])
			FORMAT(hosts[i], "%s", name.text);
		if (same(hosts[i], name.text))
			return;
	}
}

void tally_reached(const struct host *host)
{
	note(page->tally.reached, host);
}

void tally_refused(const struct host *host)
{
	note(page->tally.refused, host);
}

bool tally_take_connection(void)
{
	if (page->tally.connections >= page->max_connections) {
		page->tally.out_of_connections = true;
		return false;
	}
	page->tally.connections++;
	return true;
}

size_t tally_bytes_left(size_t wanted)
{
	return MIN(wanted, page->max_bytes - page->tally.bytes_sent - page->tally.bytes_received);
}

void tally_add_bytes(size_t sent, size_t received)
{
	page->tally.bytes_sent += sent;
	page->tally.bytes_received += received;
}

void tally_out_of_bytes(void)
{
	page->tally.out_of_bytes = true;
}
