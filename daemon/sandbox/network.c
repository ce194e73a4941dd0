#include "sandbox/network.h"

#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <netlink/netlink.h>

#include "base/util.h"

#define LOOPBACK_INDEX 1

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
