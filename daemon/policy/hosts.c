#include "policy/hosts.h"

#include <arpa/inet.h>
#include <ctype.h>

#define DIGITS "0123456789"
#define LABEL_LENGTH 63

struct in6_addr hosts_from_ipv4(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

bool hosts_parse_address(const char *text, struct in6_addr *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address) == 1;
	*address = hosts_from_ipv4(ipv4);
	return true;
}

bool hosts_parse_name(const char *text, struct host *host)
{
	size_t length = strlen(text);

	if (length && text[length - 1] == '.')
		length--;
	if (length > HOST_NAME_LENGTH)
		return false;
	for (size_t i = 0; i < length; i++)
		host->name[i] = (char)tolower((unsigned char)text[i]);
	host->name[length] = '\0';

	for (const char *label = host->name;; label += length + 1) {
		length = strspn(label, "abcdefghijklmnopqrstuvwxyz-_" DIGITS);
		if (length == 0 || length > LABEL_LENGTH)
			return false;
		if (label[length] != '.')
			return !label[length] && strspn(label, DIGITS) < length &&
			       !starts_with(label, "0x");
	}
}

const char *hosts_parse_item(const char *item, struct host *host)
{
	auto_free char *text = must(strdup(item));
	char *colon = strrchr(text, ':');

	if (strchr(text, ' '))
		return "one host:port; write a list with no quotes around it";
	if (strchr(text, '/'))
		return "host:port, such as example.com:443, with no scheme, path or netmask";
	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, DIGITS)])
		return "host:port, such as example.com:443";
	unsigned long port = strtoul(colon + 1, NULL, 10);
	if (port == 0 || port > UINT16_MAX)
		return "host:port with a port from 1 to 65535";
	*colon = '\0';
	*host = (struct host){ .kind = HOST_ADDRESS, .port = (uint16_t)port };

	if (strchr(text, ':')) {
		bool bracketed = *text == '[' && colon[-1] == ']';

		colon[-1] = '\0';
		return bracketed && hosts_parse_address(text + 1, &host->address)
			       ? NULL
			       : "an IPv6 address in brackets and a port, such as "
				 "[2001:db8::1]:443";
	}
	if (hosts_parse_address(text, &host->address))
		return NULL;
	host->kind = starts_with(text, "*.") ? HOST_SUBDOMAINS : HOST_NAME;
	return hosts_parse_name(host->kind == HOST_NAME ? text : text + 2, host)
		       ? NULL
		       : "NAME:port, *.NAME:port or a.b.c.d:port, with the name in ASCII";
}

const char *hosts_item_fault(const char *item)
{
	struct host host;

	return hosts_parse_item(item, &host);
}
