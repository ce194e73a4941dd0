/*
 * The mount helper: a short-lived child of the monitor that turns what a run is to share with
 * the host into detached mounts. It is root, but looks up a workspace with the caller's ids, in the
 * caller's view of the file system. It may hang on a slow file system, so the monitor gives it a
 * deadline.
 */
#pragma once

#include "policy/permit.h"

struct shares {
	struct share_list list;
	id_t run_id;
	int init_pidfd;
	const struct identity *caller;
	int caller_namespace_fd, caller_root_fd;
	int preparer_pidfd; /* of the init whose files MOUNT_PREPARED shows */
	bool look_only;     /* make no mount: only find what the paths lead to now */
};

struct share_reply {
	struct cause why;     /* none if all went well */
	uint64_t fingerprint; /* of the directories, by device and inode */
};

/* Sends init each mount, and then the monitor a struct share_reply. */
void shares_send(const struct shares *shares, int init_fd, int reply_fd) __attribute__((noreturn));
