#include "proxy/resolver.h"

#include <ares.h>

#include "proxy/rules.h"

#define SPACE " \t\r\n"
#define FIRST_TRY_MS 2000

static ares_channel channel;
/* The sockets that c-ares waits on. An entry with no events is free. */
static struct pollfd sockets[RESOLVER_SOCKETS];
/* Those for one name share a query, or a burst of connections would flood the name server. */
static LIST_HEAD(, lookup) pending;

/* The hosts file's names that the run may ask for. c-ares would open the file at each lookup. */
static struct host *known;
static size_t known_count;

static void read_hosts_line(char *line)
{
	struct host host = { .kind = HOST_NAME };

	line[strcspn(line, "#")] = '\0';
	const char *word = strtok(line, SPACE);
	if (!word || !hosts_parse_address(word, &host.address))
		return;
	while ((word = strtok(NULL, SPACE))) {
		if (!hosts_parse_name(word, &host) || !rules_list(&host))
			continue;
		known = must(reallocarray(known, known_count + 1, sizeof(*known)));
		known[known_count++] = host;
	}
}

static int read_hosts_file(void)
{
	FILE *file = fopen("/etc/hosts", "re");
	auto_free char *line = NULL;
	size_t capacity = 0;

	if (!file)
		return errno == ENOENT ? 0 : -errno;
	while (getline(&line, &capacity, file) > 0)
		read_hosts_line(line);
	return or_errno(fclose(file));
}

/* A socket for which there is no room is not watched, so its query times out. */
static void on_socket(void *data UNUSED, ares_socket_t fd, int readable, int writable)
{
	short events = (readable ? POLLIN : 0) | (writable ? POLLOUT : 0);
	struct pollfd *entry = NULL;

	for (struct pollfd *at = sockets; at < sockets + RESOLVER_SOCKETS; at++)
		if (at->events ? at->fd == fd : !entry)
			entry = at;
	if (entry)
		*entry = (struct pollfd){ .fd = fd, .events = events };
}

int resolver_open(void)
{
	/* Some versions of c-ares heed only the empty list of domains, and others only the flag. */
	struct ares_options options = { .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
					.lookups = (char *)"b",
					.timeout = FIRST_TRY_MS,
					.tries = 2,
					.sock_state_cb = on_socket };
	int given = ARES_OPT_FLAGS | ARES_OPT_DOMAINS | ARES_OPT_LOOKUPS | ARES_OPT_TIMEOUTMS |
		    ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;

#ifdef ARES_OPT_QUERY_CACHE
	/* Since 1.31 it keeps answers unless told not to. Each connection has its own lookup. */
	given |= ARES_OPT_QUERY_CACHE;
	options.qcache_max_ttl = 0;
#endif
	TRY(read_hosts_file());
	return ares_init_options(&channel, &options, given) == ARES_SUCCESS ? 0 : -EINVAL;
}

static void add(struct lookup *lookup, struct in6_addr address)
{
	if (lookup->count < MAX_ADDRESSES)
		lookup->addresses[lookup->count++] = address;
}

static void finish(struct lookup *lookup, int status, const struct ares_addrinfo *answer)
{
	for (struct ares_addrinfo_node *at = answer ? answer->nodes : NULL; at; at = at->ai_next) {
		if (at->ai_family == AF_INET)
			add(lookup, hosts_from_ipv4(((struct sockaddr_in *)at->ai_addr)->sin_addr));
		else if (at->ai_family == AF_INET6)
			add(lookup, ((struct sockaddr_in6 *)at->ai_addr)->sin6_addr);
	}
	if (lookup->count == 0)
		lookup->fault = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
	lookup->pending = false;
	LIST_REMOVE(lookup, link);
}

static void on_answer(void *name, int status, int timeouts UNUSED, struct ares_addrinfo *answer)
{
	for (struct lookup *lookup = LIST_FIRST(&pending), *next; lookup; lookup = next) {
		next = LIST_NEXT(lookup, link);
		if (same(lookup->name, name))
			finish(lookup, status, answer);
	}
	if (answer)
		ares_freeaddrinfo(answer);
}

void resolver_look_up(const char *name, struct lookup *lookup)
{
	const struct ares_addrinfo_hints hints = { .ai_socktype = SOCK_STREAM };

	*lookup = (struct lookup){ 0 };
	for (size_t i = 0; i < known_count; i++)
		if (same(known[i].name, name))
			add(lookup, known[i].address);
	lookup->pending = lookup->count == 0;
	if (!lookup->pending)
		return;
	FORMAT(lookup->name, "%s", name);
	LIST_INSERT_HEAD(&pending, lookup, link);
	for (struct lookup *other = lookup; (other = LIST_NEXT(other, link));)
		if (same(other->name, name))
			return;
	ares_getaddrinfo(channel, name, NULL, &hints, on_answer, lookup->name);
}

uint64_t resolver_watch(struct pollfd *watched)
{
	struct timeval wait;

	for (size_t i = 0; i < RESOLVER_SOCKETS; i++)
		watched[i] = sockets[i].events ? sockets[i] : (struct pollfd){ .fd = -1 };
	if (!ares_timeout(channel, NULL, &wait))
		return UINT64_MAX;
	return now_us() + (uint64_t)wait.tv_sec * 1000000 + (uint64_t)wait.tv_usec;
}

void resolver_serve(const struct pollfd *watched)
{
	for (const struct pollfd *at = watched; at < watched + RESOLVER_SOCKETS; at++)
		if (at->revents)
			ares_process_fd(channel, at->revents & ~POLLOUT ? at->fd : ARES_SOCKET_BAD,
					at->revents & POLLOUT ? at->fd : ARES_SOCKET_BAD);
	/* With no socket, it sees to the queries that have timed out. */
	ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}
