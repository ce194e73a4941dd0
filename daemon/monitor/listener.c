#include "monitor/listener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "base/json_write.h"
#include "base/paths.h"
#include "host/lookup.h"
#include "monitor/audit.h"
#include "monitor/caller.h"

#define ACCESS_GROUP "snip"
#define PAUSE_US 100000

static int listener = -1;
static const char *bound_path;
static sd_event_source *connections, *pause_timer;
static uid_t invited = NO_ID;

void listener_invite(uid_t uid)
{
	invited = uid;
}

static void turn_away(int socket, const struct peer *peer, const struct rebuff *why)
{
	auto_buffer struct buffer line = { 0 };

	audit_rebuff(peer, NULL, why->code, why->message);
	buffer_puts(&line, "{\"error\":{");
	json_add_text(&line, "code", refusal_names[why->code]);
	json_add_text(&line, "message", why->message);
	buffer_puts(&line, "}}\n");
	send(socket, line.data, line.size, MSG_DONTWAIT | MSG_NOSIGNAL);
	free(why->message);
}

static int admit(int *socket, struct peer *peer, struct rebuff *why)
{
	if (peer->identity.uid == invited)
		peer->identity.honorary_group = ACCESS_GROUP;
	lookup_name(monitor.policy, &peer->identity);
	if (grant_any(monitor.policy, &peer->identity, NULL))
		return caller_connect(socket, peer, why);

	const struct section *own = grant_naming(monitor.policy, &peer->identity);
	if (own)
		return rebuff(
			why, FORBIDDEN,
			format("uid %u has no access to snipd: its section of policy (%s) gives it "
			       "no language in any tier. Ask an administrator to run snipd --check",
			       peer->identity.uid, own->rule));
	return rebuff(why, FORBIDDEN,
		      format("uid %u has no access to snipd: ask an administrator to add you to "
			     "the group "
			     "'" ACCESS_GROUP "' (usermod -aG " ACCESS_GROUP
			     " NAME), then log in again",
			     peer->identity.uid));
}

static int on_pause_over(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context UNUSED)
{
	return sd_event_source_set_enabled(connections, SD_EVENT_ON);
}

static int on_connection(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED,
			 void *context UNUSED)
{
	auto_close int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct rebuff why;
	struct peer peer;

	if (socket < 0) {
		/* Out of descriptors, the socket would stay readable and the loop would spin. */
		if (errno != EAGAIN) {
			sd_event_source_set_enabled(connections, SD_EVENT_OFF);
			set_timer(&pause_timer, PAUSE_US, on_pause_over, NULL);
		}
		return 0;
	}
	if (peer_identify(socket, &peer) >= 0) {
		if (admit(&socket, &peer, &why) >= 0)
			return 0;
		turn_away(socket, &peer, &why);
	}
	peer_free(&peer);
	return 0;
}

static int bind_path(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat st;

	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	FORMAT(address.sun_path, "%s", path);
	TRY(make_parents(path));
	TRY_SYS(listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	/* A socket that nobody listens on was left by a daemon that was killed. */
	auto_close int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (lstat(path, &st) == 0 && S_ISSOCK(st.st_mode) &&
	    connect(probe, (struct sockaddr *)&address, sizeof(address)) < 0 &&
	    errno == ECONNREFUSED)
		unlink(path);

	/* Anyone may connect; policy decides. */
	mode_t mask = umask(0111);
	int r = or_errno(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	umask(mask);
	TRY(r);
	bound_path = path;
	return or_errno(listen(listener, SOMAXCONN));
}

int listener_open(const char *path)
{
	int r;

	if (sd_listen_fds(true) > 0) {
		listener = SD_LISTEN_FDS_START;
		r = sd_is_socket_unix(listener, SOCK_STREAM, 1, NULL, 0) > 0
			    ? or_errno(fcntl(listener, F_SETFL, O_NONBLOCK))
			    : -ENOTSOCK;
	} else {
		r = bind_path(path);
	}
	if (r < 0)
		return log_line("listen on %s: %s%s", path, strerror(-r),
				r == -EADDRINUSE ? ". Is another snipd running?" : "");
	watch_fd(&connections, listener, on_connection, NULL);
	return 0;
}

void listener_close(void)
{
	if (bound_path)
		unlink(bound_path);
	bound_path = NULL;
	unwatch(&connections);
	unwatch(&pause_timer);
	close_fd(&listener);
}
