/*
 * What the builder is given. A plan is a sealed file that says how every sandbox of one kind is
 * built, in numbers and paths: nothing in it needs policy to be understood. An order asks for one.
 */
#pragma once

#include "base/rows.h"
#include "host/cgroup.h"
#include "sandbox/confine.h"
#include "wire/init.h"

/* The builder starts with its socket to the monitor, its plan, and cgroup_dirs. */
#define BUILDER_MONITOR_FD 3
#define BUILDER_PLAN_FD 4
#define BUILDER_CGROUP_FDS 5

#define LIB_DIR "/snip/lib"

/* Each is listed with its texts. */
enum plan_row {
	PLAN_ROOT,   /* the host's directory that the next kind lie in */
	PLAN_SYSTEM, /* a pattern: whatever matches is shown read-only, there or at a second path */
	PLAN_MOUNT,  /* a path on the host, and where it is shown read-only */
	PLAN_SEARCH, /* a directory to look for the program in */
	PLAN_STARTER,  /* what is executed in the program's place, with the program as arguments */
	PLAN_PROGRAM,  /* its name */
	PLAN_ARGUMENT, /* one of its arguments */
	PLAN_VARIABLE, /* NAME=value; a later one replaces an earlier */
};

struct plan {
	bool template; /* no sandbox, but a warm interpreter that forks runners for them */
	bool network;  /* init listens for a proxy */
	struct cgroup_limits cgroup;
	uint64_t scratch_bytes, inotify_instances, inotify_watches;
	struct init_setup setup;
	struct confinement confinement;
	struct flat_filter init_filter;
	struct flat_filter wall; /* empty unless the runner must load it by itself */
	size_t rows_size;
	char rows[];
};

static inline struct rows plan_rows(const struct plan *plan)
{
	return (struct rows){ plan->rows, plan->rows_size };
}

/* The cgroup is named after the first id. */
struct order {
	id_t run_id, init_id;
	id_t owner_id; /* of the user namespace: init, or the template that will enter it */
	bool own_root; /* which alone can take a mount point for a workspace */
	bool to_park;  /* no request waits for it, and the host may change before one does */
};

/* An order's descriptors. */
enum {
	ORDER_MONITOR, /* where notes go */
	ORDER_STDIO,
	ORDER_MEMORY_EVENT = ORDER_STDIO + 3,
	ORDER_TEMPLATE, /* absent for a runner that is started afresh */
};

/* Where a template says that it is ready, and then reads each struct confinement. */
#define TEMPLATE_FD 3
