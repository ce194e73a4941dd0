/*
 * snipd-proxy: the only way out of one run's network namespace. It starts as root, reads what it
 * needs of the host's settings, and is jailed before it accepts the run's first connection.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>

#include "proxy/relay.h"
#include "proxy/resolver.h"
#include "proxy/tally.h"
#include "sandbox/jail.h"

/* Connections that are served at once. More wait in the listener's backlog. */
#define MAX_RELAYS 256

static struct relay *relays[MAX_RELAYS];
static size_t relay_count;

static int ms_until(uint64_t deadline_us)
{
	uint64_t now = now_us();

	if (deadline_us == UINT64_MAX)
		return -1;
	return deadline_us > now ? (int)MIN((deadline_us - now) / 1000 + 1, INT_MAX) : 0;
}

static int accept_relay(void)
{
	int client = or_errno(accept4(PROXY_LISTENER_FD, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));

	if (client < 0)
		return client == -EAGAIN || client == -ECONNABORTED ? 0 : client;
	relays[relay_count++] = relay_new(client);
	return 0;
}

static int serve_once(void)
{
	struct pollfd watched[1 + RESOLVER_SOCKETS + MAX_RELAYS * RELAY_SOCKETS];
	struct pollfd *for_resolver = watched + 1, *for_relays = for_resolver + RESOLVER_SOCKETS;
	uint64_t deadline_us = resolver_watch(for_resolver);
	size_t kept = 0;

	watched[0] = (struct pollfd){ .fd = relay_count < MAX_RELAYS ? PROXY_LISTENER_FD : -1,
				      .events = POLLIN };
	for (size_t i = 0; i < relay_count; i++) {
		uint64_t due_us = relay_watch(relays[i], for_relays + i * RELAY_SOCKETS);

		deadline_us = MIN(deadline_us, due_us);
	}
	if (poll(watched, 1 + RESOLVER_SOCKETS + relay_count * RELAY_SOCKETS,
		 ms_until(deadline_us)) < 0)
		return errno == EINTR ? 0 : -errno;

	resolver_serve(for_resolver);
	for (size_t i = 0; i < relay_count; i++)
		if (relay_serve(relays[i], for_relays + i * RELAY_SOCKETS))
			relays[kept++] = relays[i];
	relay_count = kept;
	return watched[0].revents ? accept_relay() : 0;
}

static void check(int result, const char *action)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", action, strerror(-result));
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(EXIT_FAILURE, "only snipd starts this program");
	check(tally_open(PROXY_PAGE_FD), "read allow_hosts");
	close(PROXY_PAGE_FD);
	check(resolver_open(), "read /etc/hosts and /etc/resolv.conf");
	check(jail_enter((id_t)strtoul(argv[1], NULL, 10), PROXY_FILTER_FD, true),
	      "enter the jail");
	(void)signal(SIGPIPE, SIG_IGN);
	check(or_errno(fcntl(PROXY_LISTENER_FD, F_SETFL, O_NONBLOCK)), "take the listener");
	for (;;)
		check(serve_once(), "serve");
}
