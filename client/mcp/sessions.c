#include "mcp/sessions.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/json_write.h"
#include "lib/connection.h"
#include "lib/reply.h"

/* With the prefix, within snipd's 63. */
#define MAX_NAME_BYTES 40

/* The place where its server runs, and a random number. */
static char prefix[sizeof("mcp-01234567-012345678.")];

/* Abstract sockets are seen within one network namespace of one kernel. Empty if that is unknown.
 */
static struct label our_place(void)
{
	struct label place = { 0 };
	struct stat network;
	char boot[64];

	if (stat("/proc/self/ns/net", &network) == 0 &&
	    read_text_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot, sizeof(boot)) >= 0)
		FORMAT(place.text, "mcp-%08" PRIx32 "-",
		       (uint32_t)(strtoul(boot, NULL, 16) ^ network.st_ino));
	return place;
}

/* Takes the socket for the prefix of `name`. Nothing listens on it. */
static int claim(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	TRY_SYS(fd);
	format_into(address.sun_path + 1, sizeof(prefix), "%s", name);
	TRY_SYS(bind(fd, (struct sockaddr *)&address,
		     offsetof(struct sockaddr_un, sun_path) + sizeof(prefix)));
	return take_fd(&fd);
}

static int choose_prefix(void)
{
	struct label place = our_place();
	uint64_t random;

	TRY_SYS(getrandom(&random, sizeof(random), 0));
	FORMAT(prefix, "%s%09" PRIx64 ".", place.text, random >> 28);
	/* The socket stays open. Without it, a prefix with no place keeps the others away. */
	if (!*place.text || claim(prefix) < 0)
		FORMAT(prefix, "mcp-%016" PRIx64 ".", random);
	return 0;
}

static bool is_orphan(const char *name)
{
	struct label place = our_place();

	if (!*place.text || !starts_with(name, place.text) ||
	    strcspn(name, ".") != sizeof(prefix) - 2)
		return false;

	auto_close int fd = claim(name);
	return fd >= 0;
}

int sessions_add_name(struct buffer *request, struct json name, struct buffer *why_not)
{
	auto_buffer struct buffer whole = { 0 };
	int r = *prefix ? 0 : choose_prefix();

	if (r < 0) {
		buffer_printf(why_not, "name a session: %s", strerror(-r));
		return -EINVAL;
	}
	/* `snipctl session list` shows the prefix, and the model may copy it from there. */
	if (!starts_with(label_of(name).text, prefix))
		buffer_puts(&whole, prefix);
	if (json_string(name, &whole) < 0 || whole.size > strlen(prefix) + MAX_NAME_BYTES ||
	    !has_name_characters(whole.data)) {
		buffer_printf(why_not, "a session's name must be at most %d " NAME_CHARACTERS,
			      MAX_NAME_BYTES);
		return -EINVAL;
	}
	json_key(request, "session");
	json_put_string(request, whole.data, whole.size);
	return 0;
}

const char *sessions_short_name(const char *name)
{
	return name + (starts_with(name, prefix) ? strlen(prefix) : 0);
}

void sessions_reword(struct buffer *out, const char *message)
{
	static const char *const advice[] = { "; close one", "; close it" };
	const char *end = NULL;

	for (size_t i = 0; i < COUNT(advice); i++)
		if (strstr(message, "session") && strstr(message, advice[i]))
			end = strstr(message, advice[i]) + strlen(advice[i]);
	buffer_puts(out, "");
	for (const char *at = message; *at;) {
		at = sessions_short_name(at);
		if (*at)
			buffer_add(out, at++, 1);
		if (at == end)
			buffer_printf(out, " with close_session%s",
				      strstr(message, "draft")
					      ? " (after apply_changes, or its changes are lost)"
					      : "");
	}
}

static bool close_sessions(bool ours_too)
{
	auto_connection struct connection snipd = CONNECTION_CLOSED;
	auto_buffer struct buffer store = { 0 }, closed = { 0 };
	struct json list, reply;
	bool any = false;

	/* A daemon that is down has no sessions. */
	if (connection_open(&snipd) < 0 ||
	    connection_ask(&snipd, "{\"op\":\"session_list\"}", &store, &list) < 0)
		return false;
	FOR_EACH_ITEM(session, json_get(list, "sessions")) {
		auto_buffer struct buffer request = { 0 };
		struct label name = reply_label(session, "name");

		if (!(ours_too && starts_with(name.text, prefix)) && !is_orphan(name.text))
			continue;
		buffer_puts(&request, "{\"op\":\"session_close\"");
		json_add_text(&request, "session", name.text);
		buffer_puts(&request, "}");
		if (connection_ask(&snipd, request.data, &closed, &reply) < 0)
			break;
		any = true;
	}
	return any;
}

bool sessions_close_orphans(void)
{
	return close_sessions(false);
}

void sessions_close_all(void)
{
	if (*prefix)
		close_sessions(true);
}
