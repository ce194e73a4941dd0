/*
 * The last steps of every sandbox, which turn a process in its namespaces into the runner. A child
 * of init and a fork of a template both pass through here, with capabilities only in the sandbox's
 * own user namespace.
 */
#pragma once

#include "base/message.h"

#include <linux/filter.h>
#include <sys/resource.h>

#define CONFINED_NAMESPACES 7

struct flat_filter {
	unsigned short length;
	struct sock_filter code[BPF_MAXINSNS];
};

/* Plain data, so that it can be sent to a template. */
struct confinement {
	rlim_t stack_bytes; /* 0 leaves it as it is */
	rlim_t open_files, pending_signals, locked_bytes, queue_bytes;
	ino_t host_namespaces[CONFINED_NAMESPACES];
	struct flat_filter filter;
};

/* Only this much is sent, as a template must copy each page that it writes after a fork. */
static inline size_t confinement_size(const struct confinement *confinement)
{
	return offsetof(struct confinement, filter.code) +
	       confinement->filter.length * sizeof(struct sock_filter);
}

/* Its descriptors. The doors are cgroup_open_doors()'s; a template gets init's pidfd after them. */
enum {
	CONFINE_STDIN,
	CONFINE_STDOUT,
	CONFINE_STDERR,
	CONFINE_INIT,
	CONFINE_DOORS
};

/* The inodes of the calling process's namespaces. */
int confine_identify_namespaces(ino_t inodes[CONFINED_NAMESPACES]);

/* Only the soft limit, as programs raise their own; the cgroup bounds what they use. */
int confine_set_stack(const struct confinement *confinement);

/* Tells init that a step failed, and exits. */
void confine_abort(int init_fd, const char *step, int error) __attribute__((noreturn));

/* Returns only if every step held, with descriptors 0 to 3 and no others. */
void confine_or_exit(const struct confinement *confinement, const struct fds *fds);
