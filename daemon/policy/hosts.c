#include "policy/hosts.h"

const char *hosts_item_fault(const char *item)
{
	return strchr(item, ':') ? NULL : "host:port";
}
