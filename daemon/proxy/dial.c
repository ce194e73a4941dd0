#include "proxy/dial.h"

#include <sys/socket.h>

#include "proxy/route.h"
#include "proxy/tally.h"

/* How long an address has to answer while there are others to try, and when it is the last. */
#define ATTEMPT_US 2000000
#define LAST_ATTEMPT_US 30000000

#define GIVE_UP(dial, outcome, ...) ((dial)->state = (outcome), FORMAT((dial)->why, __VA_ARGS__))

/* NULL if the run may connect to `host`, which is an address; otherwise what that address is. */
static const char *objection_to(const struct host *host)
{
	const char *kind = rules_address_kind(&host->address);
	struct in6_addr translated = rules_translate(&host->address);

	if (rules_list(host))
		return NULL;
	if (kind)
		return kind;
	int local = route_is_local(&host->address);
	if (local == 0 && !IN6_ARE_ADDR_EQUAL(&translated, &host->address))
		local = route_is_local(&translated);
	if (local < 0)
		return "an address whose route cannot be checked";
	return local ? "an address of this host" : NULL;
}

static int start_connecting(const struct in6_addr *address, uint16_t port)
{
	struct sockaddr_in ipv4 = { .sin_family = AF_INET,
				    .sin_port = htons(port),
				    .sin_addr = { address->s6_addr32[3] } };
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6,
				     .sin6_port = htons(port),
				     .sin6_addr = *address };
	bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
	auto_close int fd =
		socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	TRY_SYS(fd);
	int r = or_errno(is_ipv4 ? connect(fd, (struct sockaddr *)&ipv4, sizeof(ipv4))
				 : connect(fd, (struct sockaddr *)&ipv6, sizeof(ipv6)));
	return r == 0 || r == -EINPROGRESS ? take_fd(&fd) : r;
}

/* The families take turns, so that one which is broken costs a single attempt. */
static struct in6_addr take_address(struct dial *dial)
{
	struct in6_addr *addresses = dial->lookup.addresses;
	size_t count = dial->lookup.count--, next = 0;

	while (dial->state == DIAL_CONNECTING && next < count &&
	       IN6_IS_ADDR_V4MAPPED(&addresses[next]) == dial->tried_ipv4)
		next++;
	if (next == count)
		next = 0;
	struct in6_addr taken = addresses[next];
	memmove(&addresses[next], &addresses[next + 1], (count - next - 1) * sizeof(taken));
	dial->tried_ipv4 = IN6_IS_ADDR_V4MAPPED(&taken);
	return taken;
}

/* `error` is why the attempt before this one failed. */
static void try_next_address(struct dial *dial, int error)
{
	close_fd(&dial->fd);
	while (dial->lookup.count) {
		struct in6_addr address = take_address(dial);
		int fd = start_connecting(&address, dial->target.port);

		dial->state = DIAL_CONNECTING;
		if (fd >= 0) {
			dial->fd = fd;
			dial->deadline_us =
				now_us() + (dial->lookup.count ? ATTEMPT_US : LAST_ATTEMPT_US);
			return;
		}
		error = -fd;
	}
	GIVE_UP(dial, DIAL_FAILED, "connect to %s: %s", rules_host_text(&dial->target).text,
		strerror(error));
}

static void check_addresses(struct dial *dial)
{
	struct lookup *lookup = &dial->lookup;
	struct host host = { .kind = HOST_ADDRESS, .port = dial->target.port };
	const char *objection = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < lookup->count; i++) {
		host.address = lookup->addresses[i];
		objection = objection_to(&host);
		if (!objection)
			lookup->addresses[kept++] = host.address;
	}
	lookup->count = kept;
	if (kept) {
		try_next_address(dial, 0);
		return;
	}
	/* The name is what the run asked for, and the address is what policy would have to list. */
	tally_refused(&dial->target);
	tally_refused(&host);
	GIVE_UP(dial, DIAL_REFUSED, "%s leads to %s, %s, which is not in allow_hosts",
		dial->target.name, rules_host_text(&host).text, objection);
}

static void finish_connecting(struct dial *dial)
{
	int error;
	socklen_t size = sizeof(error);

	if (getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0)
		error = errno;
	if (error) {
		try_next_address(dial, error);
		return;
	}
	tally_reached(&dial->target);
	dial->state = DIAL_CONNECTED;
}

void dial_start(struct dial *dial, const struct host *target)
{
	*dial = (struct dial){ .target = *target, .fd = -1, .deadline_us = UINT64_MAX };

	/* A lookup carries data out too, so it needs a listed name and counts as a connection. */
	if (!rules_list(target)) {
		tally_refused(target);
		GIVE_UP(dial, DIAL_REFUSED, "%s is not in allow_hosts",
			rules_host_text(target).text);
	} else if (tally_bytes_left(1) == 0) {
		tally_out_of_bytes();
		GIVE_UP(dial, DIAL_REFUSED, "this run has used up its network_bytes");
	} else if (!tally_take_connection()) {
		GIVE_UP(dial, DIAL_REFUSED, "this run has used up its network_connections");
	} else if (target->kind == HOST_ADDRESS) {
		dial->lookup.addresses[dial->lookup.count++] = target->address;
	} else {
		resolver_look_up(target->name, &dial->lookup);
	}
	dial_continue(dial, false);
}

void dial_continue(struct dial *dial, bool ready)
{
	if (dial->state == DIAL_LOOKING_UP && !dial->lookup.pending) {
		if (dial->lookup.fault)
			GIVE_UP(dial, DIAL_FAILED, "look up %s: %s", dial->target.name,
				dial->lookup.fault);
		else
			check_addresses(dial);
	} else if (dial->state == DIAL_CONNECTING) {
		if (ready)
			finish_connecting(dial);
		else if (now_us() >= dial->deadline_us)
			try_next_address(dial, ETIMEDOUT);
	}
}
