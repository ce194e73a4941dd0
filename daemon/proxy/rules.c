#include "proxy/rules.h"

#include <arpa/inet.h>

#define LOOPBACK "a loopback address"
#define PRIVATE "a private address"
#define LINK_LOCAL "a link-local address"
#define MULTICAST "a multicast address"
#define RESERVED "a reserved address"
#define PUBLIC NULL

/* The first range that holds an address decides. `bits` count within the range's own family. */
static const struct range {
	const char *start;
	unsigned bits;
	const char *kind;
} ranges[] = {
	{ "0.0.0.0", 8, RESERVED }, /* Linux takes 0.0.0.0 for loopback */
	{ "10.0.0.0", 8, PRIVATE },
	{ "100.64.0.0", 10, PRIVATE }, /* carriers' NAT, and overlay networks */
	{ "127.0.0.0", 8, LOOPBACK },
	{ "168.63.129.16", 32, PRIVATE }, /* Azure's services to its guests */
	{ "169.254.0.0", 16, LINK_LOCAL },
	{ "172.16.0.0", 12, PRIVATE },
	{ "192.0.0.0", 24, RESERVED },
	{ "192.88.99.0", 24, RESERVED }, /* 6to4 relays */
	{ "192.168.0.0", 16, PRIVATE },
	{ "198.18.0.0", 15, PRIVATE },
	{ "224.0.0.0", 4, MULTICAST },
	{ "240.0.0.0", 4, RESERVED },
	{ "0.0.0.0", 0, PUBLIC },

	{ "::1", 128, LOOPBACK },
	{ "2001::", 23, RESERVED }, /* Teredo among others; like 6to4, it wraps an IPv4 address */
	{ "2002::", 16, RESERVED }, /* 6to4 */
	{ "2000::", 3, PUBLIC },
	{ "fc00::", 7, PRIVATE },
	{ "fe80::", 10, LINK_LOCAL },
	{ "fec0::", 10, PRIVATE },
	{ "ff00::", 8, MULTICAST },
};
static const struct range nat64 = { "64:ff9b::", 96, PUBLIC };

static struct host *listed;
static size_t listed_count;

int rules_load(const char *items)
{
	for (listed_count = 0; *items; items += strlen(items) + 1) {
		listed = must(reallocarray(listed, listed_count + 1, sizeof(*listed)));
		if (hosts_parse_item(items, &listed[listed_count]))
			return -EINVAL;
		listed_count++;
	}
	return 0;
}

bool rules_parse_target(const char *text, uint16_t port, struct host *target)
{
	struct in_addr ipv4;

	*target = (struct host){ .kind = HOST_ADDRESS, .port = port };
	if (port == 0)
		return false;
	if (hosts_parse_address(text, &target->address))
		return true;
	/* Such as 127.1, 0177.0.0.1 and 0x7f000001. inet_aton() would ignore what follows a space.
	 */
	if (!strpbrk(text, " \t\n\v\f\r") && inet_aton(text, &ipv4)) {
		target->address = hosts_from_ipv4(ipv4);
		return true;
	}
	target->kind = HOST_NAME;
	return hosts_parse_name(text, target);
}

static bool covers(const struct host *item, const struct host *target)
{
	if (target->port && target->port != item->port)
		return false;
	if (item->kind == HOST_ADDRESS || target->kind == HOST_ADDRESS)
		return item->kind == target->kind &&
		       IN6_ARE_ADDR_EQUAL(&item->address, &target->address);
	if (item->kind == HOST_NAME)
		return same(item->name, target->name);
	for (const char *dot = strchr(target->name, '.'); dot; dot = strchr(dot + 1, '.'))
		if (same(item->name, dot + 1))
			return true;
	return false;
}

bool rules_list(const struct host *target)
{
	for (size_t i = 0; i < listed_count; i++)
		if (covers(&listed[i], target))
			return true;
	return false;
}

static bool holds(const struct range *range, const struct in6_addr *address)
{
	struct in6_addr start;

	if (!hosts_parse_address(range->start, &start))
		abort();
	unsigned bits = range->bits + (IN6_IS_ADDR_V4MAPPED(&start) ? 96 : 0);
	for (unsigned i = 0; i < bits; i++)
		if ((start.s6_addr[i / 8] ^ address->s6_addr[i / 8]) & (0x80 >> i % 8))
			return false;
	return true;
}

struct in6_addr rules_translate(const struct in6_addr *address)
{
	if (!holds(&nat64, address))
		return *address;
	return hosts_from_ipv4((struct in_addr){ address->s6_addr32[3] });
}

const char *rules_address_kind(const struct in6_addr *address)
{
	struct in6_addr reached = rules_translate(address);

	for (size_t i = 0; i < COUNT(ranges); i++)
		if (holds(&ranges[i], &reached))
			return ranges[i].kind;
	return RESERVED;
}

struct host_text rules_host_text(const struct host *host)
{
	char address[INET6_ADDRSTRLEN];
	struct host_text out;

	if (host->kind != HOST_ADDRESS)
		FORMAT(out.text, "%s:%u", host->name, host->port);
	else if (IN6_IS_ADDR_V4MAPPED(&host->address))
		FORMAT(out.text, "%s:%u",
		       inet_ntop(AF_INET, &host->address.s6_addr32[3], address, sizeof(address)),
		       host->port);
	else
		FORMAT(out.text, "[%s]:%u",
		       inet_ntop(AF_INET6, &host->address, address, sizeof(address)), host->port);
	return out;
}
