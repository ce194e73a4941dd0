#include "mcp/hosts.h"

/* `make test-hosts` checks these against the hosts themselves. */
static const struct host hosts[] = {
	{ "", .bytes = SIZE_MAX, .failed_bytes = SIZE_MAX, .lines = SIZE_MAX },
	{ "claude-code", .text_only = true, .bytes = 48000, .failed_bytes = 9900,
	  .lines = SIZE_MAX },
	/* Its limit depends on the model, and this is the lowest. */
	{ "codex-mcp-client", .text_only = true, .bytes = 11800, .failed_bytes = 11800,
	  .lines = SIZE_MAX },
	{ "opencode", .drops_failed_images = true, .bytes = 50000, .failed_bytes = 50000,
	  .lines = 1990 },
};

static const struct host *in_use = hosts;

void host_introduce(struct json client)
{
	if (!client.text)
		return;
	in_use = hosts;
	for (size_t i = 0; i < COUNT(hosts); i++)
		if (json_equals(json_get(client, "name"), hosts[i].name))
			in_use = &hosts[i];
}

const struct host *host_in_use(void)
{
	return in_use;
}
