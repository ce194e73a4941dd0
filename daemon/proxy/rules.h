/* Which hosts a run may reach. Nothing here makes a system call. */
#pragma once

#include "policy/hosts.h"
#include "wire/proxy.h"

/* `items` are those of `allow_hosts`, as in a proxy_page. They replace any loaded before. */
int rules_load(const char *items);

/* Reads the host of a request: a name, or an address in any spelling, IPv6 without brackets. */
bool rules_parse_target(const char *text, uint16_t port, struct host *target);

/* True if an item covers `target`. A port of 0 stands for any. */
bool rules_list(const struct host *target);

/* NULL for a public address. Otherwise what it is, such as "a loopback address". */
const char *rules_address_kind(const struct in6_addr *address);

/* The IPv4 address that a NAT64 gateway would turn `address` into, or else `address`. */
struct in6_addr rules_translate(const struct in6_addr *address);

/* `host:port`, as the item that would list it. */
struct host_text {
	char text[HOST_SIZE];
};
struct host_text rules_host_text(const struct host *host);
