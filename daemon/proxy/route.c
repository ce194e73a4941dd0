#include "proxy/route.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

/*
 * A list of the interfaces' addresses would miss those that a `local` route gives the host, and
 * would go stale during a run.
 */
int route_is_local(const struct in6_addr *address)
{
	bool ipv4 = IN6_IS_ADDR_V4MAPPED(address);
	size_t size = ipv4 ? sizeof(struct in_addr) : sizeof(*address);
	struct {
		struct nlmsghdr header;
		struct rtmsg route;
		struct rtattr attribute;
		char destination[sizeof(*address)];
	} question = {
		.header = { .nlmsg_len = NLMSG_LENGTH(sizeof(struct rtmsg)) + RTA_LENGTH(size),
			    .nlmsg_type = RTM_GETROUTE,
			    .nlmsg_flags = NLM_F_REQUEST },
		.route = { .rtm_family = ipv4 ? AF_INET : AF_INET6, .rtm_dst_len = size * 8 },
		.attribute = { .rta_len = RTA_LENGTH(size), .rta_type = RTA_DST },
	};
	struct {
		struct nlmsghdr header;
		union {
			struct rtmsg route;
			int error;
		};
	} answer;
	auto_close int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	TRY_SYS(fd);
	memcpy(question.destination, address->s6_addr + sizeof(*address) - size, size);
	TRY(write_all(fd, &question, question.header.nlmsg_len));
	TRY(read_all(fd, &answer, sizeof(answer)));
	if (answer.header.nlmsg_type == RTM_NEWROUTE)
		return answer.route.rtm_type != RTN_UNICAST;
	if (answer.header.nlmsg_type != NLMSG_ERROR || answer.error >= 0)
		return -EPROTO;
	return answer.error == -ENETUNREACH || answer.error == -EHOSTUNREACH ? 0 : answer.error;
}
