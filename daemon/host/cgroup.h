/*
 * Control groups, as root. Everything lives in one directory, `snipd.N`, beneath the group that the
 * daemon was started in. Each group there is a v2 group; on a hybrid host it has twins in the v1
 * memory, cpu and pids hierarchies. A group is named after the id that its processes have leased.
 */
#pragma once

#include "base/message.h"
#include "wire/sizes.h"

/* Where every sandbox's init lives, outside the limits of its run. */
#define CGROUP_OF_INITS "init"

/*
 * `parent` may be NULL. Removes what was left by each daemon for which `is_gone` holds.
 * -EADDRINUSE: a live daemon has this number, or an old one's cgroups could not be removed.
 * -ENOSYS: the kernel is too old.
 */
int cgroups_open(const char *parent, unsigned number, bool (*is_gone)(unsigned number));
void cgroups_close(void);

bool cgroups_are_hybrid(void);

/* The least of what the machine has and the limits above us. */
uint64_t cgroups_memory_bytes(void);
uint64_t cgroups_cpu_thousandths(void);

/* Caps everything beneath the daemon's directory together. */
int cgroups_cap_memory(uint64_t bytes);

/* On a hybrid host, how often that directory or a group above it has run out of memory. */
uint64_t cgroups_outer_shortages(void);

/* On a hybrid host, puts this thread under that cap, and so the inits that it goes on to make. */
int cgroups_join_inits(void);

struct cgroup_limits {
	uint64_t memory_bytes, cpu_thousandths, tasks;
	uint64_t socket_bytes; /* where they are counted apart; 0 is an eighth of the memory */
};

struct cgroup_usage {
	uint64_t memory_peak_bytes; /* 0 if the kernel does not keep it */
	uint64_t killed;            /* processes, for memory, whoever was short of it */
	uint64_t out_of_memory; /* how often, of its own. A hybrid host tells that only by events */
	uint64_t tasks_refused;
};

int cgroup_create(id_t id, const struct cgroup_limits *limits);

/* Adds the v2 directory, for CLONE_INTO_CGROUP, and then each v1 `tasks` file, to write "0" in. */
int cgroup_open_doors(id_t id, struct fds *doors);

/* Signals an eventfd when it, or any group above, runs out. v2 ends the group by itself. */
int cgroup_watch_memory(id_t id, int event_fd);

/* -EBUSY: the group already holds more. */
int cgroup_change_memory(id_t id, uint64_t from_bytes, uint64_t to_bytes);

/* Whether v2 kills all of it when it runs out of memory, as at first, or the largest process. */
int cgroup_set_shared_fate(id_t id, bool shared);

/* Its share of the processors beside other groups, in hundredths of the usual. */
int cgroup_set_weight(id_t id, unsigned weight);

size_t cgroup_threads(id_t id, pid_t *tids, size_t most);
uint64_t cgroup_memory_bytes(id_t id);
uint64_t cgroup_cpu_us(id_t id);
struct cgroup_usage cgroup_usage(id_t id);
int cgroup_kill(id_t id);
int cgroup_freeze(id_t id, bool frozen);

/* -EBUSY: it still holds a process. */
int cgroup_remove(id_t id);

/* In place of an id: the daemon's own directory. */
#define CGROUP_OF_ALL 0

/* Shared by cgroup.c and cgroup_tree.c. Without v1, only HIERARCHY_V2 is open. */
enum hierarchy {
	HIERARCHY_V2,
	HIERARCHY_MEMORY,
	HIERARCHY_CPU,
	HIERARCHY_PIDS,
	HIERARCHIES
};
extern int cgroup_dirs[HIERARCHIES];
uint64_t cgroup_read_number(int dir_fd, const char *file, const char *field);
