/* One control group: its limits, its counters and its end. */
#include "host/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/rows.h"

#define CPU_PERIOD_US 100000
#define MIN_CPU_QUOTA_US 1000

int cgroup_dirs[HIERARCHIES] = { -1, -1, -1, -1 };

struct path {
	char text[128];
};

static struct path path_of(id_t id, const char *file)
{
	struct path path;

	FORMAT(path.text, "%s/%s", id == CGROUP_OF_ALL ? "." : DECIMAL(id), file);
	return path;
}

bool cgroups_are_hybrid(void)
{
	return cgroup_dirs[HIERARCHY_MEMORY] >= 0;
}

static int dir_of(enum hierarchy controller)
{
	return cgroup_dirs[cgroups_are_hybrid() ? controller : HIERARCHY_V2];
}

static int set(enum hierarchy controller, id_t id, const char *file, uint64_t value)
{
	char text[32];

	return write_text_at(dir_of(controller), path_of(id, file).text,
			     FORMAT(text, "%" PRIu64, value));
}

/* The swap files exist only on a kernel that can swap. */
static int set_if_present(id_t id, const char *file, uint64_t value)
{
	int r = set(HIERARCHY_MEMORY, id, file, value);

	return r == -ENOENT ? 0 : r;
}

/* The number after `field` at the start of a line, or with "" the first; 0 if there is none. */
uint64_t cgroup_read_number(int dir_fd, const char *file, const char *field)
{
	char text[4096];

	read_text_at(dir_fd, file, text, sizeof(text));
	for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n')
		if (starts_with(line, field))
			return strtoull(line + strlen(field), NULL, 10);
	return 0;
}

static uint64_t get(enum hierarchy controller, id_t id, const char *file, const char *field)
{
	return cgroup_read_number(dir_of(controller), path_of(id, file).text, field);
}

static uint64_t kills_of(id_t id)
{
	return get(HIERARCHY_MEMORY, id,
		   cgroups_are_hybrid() ? "memory.oom_control" : "memory.events", "oom_kill ");
}

int cgroup_set_shared_fate(id_t id, bool shared)
{
	return cgroups_are_hybrid() ? 0 : set(HIERARCHY_MEMORY, id, "memory.oom.group", shared);
}

int cgroup_change_memory(id_t id, uint64_t from_bytes, uint64_t to_bytes)
{
	if (to_bytes == from_bytes)
		return 0;
	if (!cgroups_are_hybrid()) {
		bool lowered =
			to_bytes < from_bytes && from_bytes != UINT64_MAX && id != CGROUP_OF_ALL;
		uint64_t before = lowered ? kills_of(id) : 0;

		TRY(set(HIERARCHY_MEMORY, id, "memory.max", to_bytes));
		/* Where v1 refuses, v2 makes room by killing. */
		return lowered && kills_of(id) > before ? -EBUSY : 0;
	}
	/* The limit on memory and swap together may never be the lower of the two. */
	if (to_bytes > from_bytes)
		TRY(set_if_present(id, "memory.memsw.limit_in_bytes", to_bytes));
	TRY(set(HIERARCHY_MEMORY, id, "memory.limit_in_bytes", to_bytes));
	return to_bytes > from_bytes ? 0
				     : set_if_present(id, "memory.memsw.limit_in_bytes", to_bytes);
}

static int set_cpu_quota(id_t id, uint64_t quota_us)
{
	int r;

	if (!cgroups_are_hybrid())
		return set(HIERARCHY_CPU, id, "cpu.max", quota_us);
	/* v1 refuses more than an ancestor has, and that ancestor may be out of our sight. */
	while ((r = set(HIERARCHY_CPU, id, "cpu.cfs_quota_us", quota_us)) == -EINVAL &&
	       quota_us > MIN_CPU_QUOTA_US)
		quota_us -= quota_us / 8;
	return r;
}

int cgroup_create(id_t id, const struct cgroup_limits *limits)
{
	/* Two v1 controllers may share a hierarchy. */
	for (size_t i = 0; i < HIERARCHIES && cgroup_dirs[i] >= 0; i++)
		if (mkdirat(cgroup_dirs[i], path_of(id, "").text, 0755) < 0 &&
		    (errno != EEXIST || i == HIERARCHY_V2))
			return -errno;
	/* Lets whoever is handed the directory clone into it. No path leads others here. */
	TRY_SYS(fchmodat(cgroup_dirs[HIERARCHY_V2], path_of(id, "cgroup.procs").text, 0666, 0));

	TRY(cgroup_change_memory(id, UINT64_MAX, limits->memory_bytes));
	if (cgroups_are_hybrid()) {
		TRY(set(HIERARCHY_MEMORY, id, "memory.swappiness", 0));
		/* v1 counts socket buffers apart, and only once they have a limit. */
		TRY(set(HIERARCHY_MEMORY, id, "memory.kmem.tcp.limit_in_bytes",
			limits->socket_bytes ?: limits->memory_bytes / 8));
	} else {
		TRY(set_if_present(id, "memory.swap.max", 0));
		TRY(cgroup_set_shared_fate(id, true));
	}
	TRY(set_cpu_quota(id, limits->cpu_thousandths * CPU_PERIOD_US / 1000));
	return set(HIERARCHY_PIDS, id, "pids.max", limits->tasks);
}

int cgroup_open_doors(id_t id, struct fds *doors)
{
	for (size_t i = 0; i < HIERARCHIES && cgroup_dirs[i] >= 0; i++) {
		int fd = i == HIERARCHY_V2 ? openat(cgroup_dirs[i], path_of(id, "").text,
						    O_PATH | O_DIRECTORY | O_CLOEXEC)
					   : openat(cgroup_dirs[i], path_of(id, "tasks").text,
						    O_WRONLY | O_CLOEXEC);

		TRY(fds_add_new(doors, fd));
	}
	return 0;
}

int cgroup_watch_memory(id_t id, int event_fd)
{
	char text[32];

	if (!cgroups_are_hybrid())
		return 0;
	int dir = dir_of(HIERARCHY_MEMORY);
	auto_close int control =
		openat(dir, path_of(id, "memory.oom_control").text, O_RDONLY | O_CLOEXEC);
	TRY_SYS(control);
	return write_text_at(dir, path_of(id, "cgroup.event_control").text,
			     FORMAT(text, "%d %d", event_fd, control));
}

int cgroups_join_inits(void)
{
	if (!cgroups_are_hybrid())
		return 0;
	return write_text_at(cgroup_dirs[HIERARCHY_MEMORY], CGROUP_OF_INITS "/tasks", "0");
}

int cgroup_set_weight(id_t id, unsigned weight)
{
	return cgroups_are_hybrid() ? set(HIERARCHY_CPU, id, "cpu.shares", weight * 1024 / 100)
				    : set(HIERARCHY_CPU, id, "cpu.weight", weight);
}

size_t cgroup_threads(id_t id, pid_t *tids, size_t most)
{
	char text[4096], *end;
	size_t count = 0;

	read_text_at(cgroup_dirs[HIERARCHY_V2], path_of(id, "cgroup.threads").text, text,
		     sizeof(text));
	for (const char *at = text; count < most; at = end + 1) {
		tids[count] = (pid_t)strtol(at, &end, 10);
		if (*end != '\n')
			break;
		count++;
	}
	return count;
}

uint64_t cgroup_memory_bytes(id_t id)
{
	return get(HIERARCHY_MEMORY, id,
		   cgroups_are_hybrid() ? "memory.usage_in_bytes" : "memory.current", "");
}

uint64_t cgroup_cpu_us(id_t id)
{
	return get(HIERARCHY_V2, id, "cpu.stat", "usage_usec ");
}

struct cgroup_usage cgroup_usage(id_t id)
{
	bool hybrid = cgroups_are_hybrid();
	struct cgroup_usage usage = {
		.memory_peak_bytes = get(HIERARCHY_MEMORY, id,
					 hybrid ? "memory.max_usage_in_bytes" : "memory.peak", ""),
		.killed = kills_of(id),
		.tasks_refused = get(HIERARCHY_PIDS, id, "pids.events", "max "),
	};

	usage.out_of_memory =
		!hybrid && usage.killed ? get(HIERARCHY_MEMORY, id, "memory.events", "oom ") : 0;
	return usage;
}

int cgroup_kill(id_t id)
{
	return set(HIERARCHY_V2, id, "cgroup.kill", 1);
}

int cgroup_freeze(id_t id, bool frozen)
{
	return set(HIERARCHY_V2, id, "cgroup.freeze", frozen);
}

int cgroup_remove(id_t id)
{
	for (size_t i = 0; i < HIERARCHIES && cgroup_dirs[i] >= 0; i++)
		if (unlinkat(cgroup_dirs[i], path_of(id, "").text, AT_REMOVEDIR) < 0 &&
		    errno != ENOENT)
			return -errno;
	return 0;
}
