#include "host/peer.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/syscalls.h"

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77 /* Linux 6.5 */
#endif

int peer_identify(int socket, struct peer *peer)
{
	struct identity *who = &peer->identity;
	struct ucred credentials;
	socklen_t size = sizeof(credentials);

	*peer = (struct peer){ .identity.unseen = true, .namespace_fd = -1, .root_fd = -1 };
	TRY_SYS(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size));
	who->uid = credentials.uid;
	who->gid = credentials.gid;
	peer->pid = credentials.pid;

	size = 0;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
		return -errno;
	who->groups = must(malloc(size + sizeof(gid_t)));
	TRY_SYS(getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, who->groups, &size));
	who->group_count = size / sizeof(gid_t);
	return 0;
}

static bool has_effective_uid(int process_dir, uid_t uid)
{
	char text[1024], *field;

	read_text_at(process_dir, "status", text, sizeof(text));
	field = strstr(text, "\nUid:\t");
	field = field ? strchr(field + strlen("\nUid:\t"), '\t') : NULL;
	return field && strtoul(field, NULL, 10) == uid;
}

/* The pid may have been reused since the peer connected. The directory cannot be. */
static bool is_the_peer(int socket, int process_dir, uid_t uid)
{
	auto_close int pidfd = -1;
	socklen_t size = sizeof(pidfd);

	if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &size) == 0)
		return pidfd_send_signal(pidfd, 0, NULL, 0) == 0;
	return errno == ENOPROTOOPT && has_effective_uid(process_dir, uid);
}

void peer_pin(int socket, struct peer *peer)
{
	char path[32];
	auto_close int dir =
		open(FORMAT(path, "/proc/%d", peer->pid), O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0 || !is_the_peer(socket, dir, peer->identity.uid))
		return;
	peer->namespace_fd = openat(dir, "ns/mnt", O_RDONLY | O_CLOEXEC);
	peer->root_fd = openat(dir, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
	peer->identity.unseen = peer->namespace_fd < 0 || peer->root_fd < 0;
}

bool peer_has_root(const struct peer *peer, int root_fd)
{
	/* A caller may serve its own root by FUSE, so the file system is not asked. */
	int flags = AT_EMPTY_PATH | AT_STATX_DONT_SYNC;
	struct statx a, b;

	return statx(peer->root_fd, "", flags, STATX_INO | STATX_MNT_ID, &a) == 0 &&
	       statx(root_fd, "", flags, STATX_INO | STATX_MNT_ID, &b) == 0 &&
	       a.stx_mnt_id == b.stx_mnt_id && a.stx_ino == b.stx_ino &&
	       a.stx_dev_minor == b.stx_dev_minor;
}

void peer_stall(struct peer *peer, bool stalled)
{
	if (peer->stalled && !stalled)
		peer->resumed_us = now_us();
	peer->stalled = stalled;
}

void peer_free(struct peer *peer)
{
	free(peer->identity.groups);
	close_fd(&peer->namespace_fd);
	close_fd(&peer->root_fd);
}
