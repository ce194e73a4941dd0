/* The items of `allow_hosts`. The monitor checks them, and the proxy reads them. */
#pragma once

#include "base/util.h"

#include <netinet/in.h>

#define HOST_NAME_LENGTH 253

enum host_kind {
	HOST_NAME,
	HOST_SUBDOMAINS, /* of `name`, at any depth */
	HOST_ADDRESS,
};

struct host {
	enum host_kind kind;
	char name[HOST_NAME_LENGTH + 1]; /* in lower case, with no final dot */
	struct in6_addr address;         /* IPv4 is held as ::ffff:a.b.c.d */
	uint16_t port;
};

struct in6_addr hosts_from_ipv4(struct in_addr address);

/* Reads an IPv4 address in dotted decimal, or an IPv6 one without brackets. */
bool hosts_parse_address(const char *text, struct in6_addr *address);

/* Reads a DNS name into `host->name`. Nothing that a resolver might take for a number is one. */
bool hosts_parse_name(const char *text, struct host *host);

/* NULL if `item` is valid; otherwise what it should have been. */
const char *hosts_parse_item(const char *item, struct host *host);
const char *hosts_item_fault(const char *item);
