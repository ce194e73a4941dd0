#include "builder/network.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netlink/netlink.h>

#include "wire/proxy.h"

#define LOOPBACK_INDEX 1
/* What the run sends to the proxy waits in these, and is charged to neither of them. */
#define PROXY_BACKLOG 512
#define PROXY_RECEIVE_BYTES (32 * KIB)

int network_raise_loopback(void)
{
	struct ifinfomsg up = { .ifi_index = LOOPBACK_INDEX,
				.ifi_flags = IFF_UP,
				.ifi_change = IFF_UP };
	struct nl_sock *socket = must(nl_socket_alloc());
	bool raised = nl_connect(socket, NETLINK_ROUTE) >= 0 &&
		      nl_send_simple(socket, RTM_NEWLINK, 0, &up, sizeof(up)) >= 0 &&
		      nl_wait_for_ack(socket) >= 0;

	nl_socket_free(socket);
	return raised ? 0 : -ENETDOWN;
}

int network_listen_for_proxy(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(PROXY_PORT),
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	auto_close int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	TRY_SYS(listener);
	TRY_SYS(setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){ PROXY_RECEIVE_BYTES },
			   sizeof(int)));
	TRY_SYS(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	TRY_SYS(listen(listener, PROXY_BACKLOG));
	return take_fd(&listener);
}
