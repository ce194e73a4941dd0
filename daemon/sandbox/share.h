/*
 * The mount helper: a short-lived child of the monitor that turns a run's database and workspace
 * into detached mounts. It is root, but looks up a workspace with the caller's ids, in the caller's
 * view of the file system. It may hang on a slow file system, so the monitor gives it a deadline.
 */
#pragma once

#include "policy/grant.h"
#include "wire/front.h"

struct share {
	const struct profile *profile;
	id_t run_id;

	const char *database; /* its file or socket on the host, or NULL */
	bool database_is_socket, database_writable;

	const char *workspace; /* or NULL */
	const struct identity *caller;
	int caller_namespace_fd, caller_root_fd;
};

/* Checks a workspace's path, as it is spelled, against policy. */
int share_check_path(const struct profile *profile, const char *path, struct refusal *why);

/* Sends a struct refusal: with no message and the mounts, in that order, or with the reason. */
void share_and_exit(const struct share *share, int reply_fd) __attribute__((noreturn));
