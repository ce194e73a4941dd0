/* Finds the daemon's place in each hierarchy, makes its directory there, and clears old ones. */
#include "host/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>

#define BASE "/sys/fs/cgroup"
#define SWEEP_PATIENCE_MS 10000
/* Beside the daemon's directory, and so outside its cap on memory. */
#define MONITOR_GROUP "snipd.monitor"

static const char *const controllers[HIERARCHIES] = { "", "memory", "cpu", "pids" };
static int parents[HIERARCHIES] = { -1, -1, -1, -1 };
static char own_name[32];
static int shortage_fd = -1;
static bool moved; /* the monitor left its parent group, so that it can hand controllers down */

static bool is_v2(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC;
}

static int open_dir(int at, const char *path)
{
	return or_errno(openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/* Lines of /proc/self/cgroup are "4:cpu,cpuacct:/path", and "0::/path" for v2. */
static int open_own_group(const char *mount, const char *controller)
{
	char text[8192], *rest = text, *line;

	TRY(read_text_at(AT_FDCWD, "/proc/self/cgroup", text, sizeof(text)));
	while ((line = strsep(&rest, "\n"))) {
		strsep(&line, ":");
		char *names = strsep(&line, ":"), *name;

		while (line && (name = strsep(&names, ","))) {
			auto_free char *path = format("%s/%s%s", mount, controller, line);

			if (same(name, controller))
				return open_dir(AT_FDCWD, path);
		}
	}
	return -ENOENT;
}

static int open_parents(const char *parent)
{
	auto_close int base = open_dir(AT_FDCWD, BASE);
	bool hybrid = !is_v2(base);

	TRY(parents[HIERARCHY_V2] = parent ? open_dir(AT_FDCWD, parent)
					   : open_own_group(hybrid ? BASE "/unified" : BASE, ""));
	if (!is_v2(parents[HIERARCHY_V2]))
		return -EMEDIUMTYPE;
	for (size_t i = HIERARCHY_MEMORY; hybrid && i < HIERARCHIES; i++)
		TRY(parents[i] = open_own_group(BASE, controllers[i]));
	return 0;
}

static void kill_and_wait(int dir, const char *name)
{
	auto_close int group = open_dir(dir, name);
	auto_close int events = openat(group, "cgroup.events", O_RDONLY | O_CLOEXEC);
	struct pollfd changed = { events, POLLPRI, 0 };
	char text[64] = "";

	if (write_text_at(group, "cgroup.kill", "1") < 0)
		return;
	while (pread(events, text, sizeof(text) - 1, 0) > 0 && strstr(text, "populated 1") &&
	       poll(&changed, 1, SWEEP_PATIENCE_MS) > 0)
		;
}

static void sweep(int parent, const char *name)
{
	auto_close int dir = open_dir(parent, name);
	auto_free struct dirent **entries = NULL;
	int count = dir < 0 ? 0 : scandirat(dir, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];

		if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
			continue;
		kill_and_wait(dir, entry->d_name);
		unlinkat(dir, entry->d_name, AT_REMOVEDIR);
	}
	unlinkat(parent, name, AT_REMOVEDIR);
}

static void sweep_all(int parent, bool (*is_gone)(unsigned number))
{
	auto_free struct dirent **entries = NULL;
	int count = scandirat(parent, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];
		char *end, *number = entry->d_name + strlen("snipd.");

		if (!starts_with(entry->d_name, "snipd."))
			continue;
		unsigned long value = strtoul(number, &end, 10);
		auto_close int dir = open_dir(parent, entry->d_name);
		/* A daemon with a /run of its own shows only by its lock on the directory. */
		if (end > number && !*end && is_gone((unsigned)value) &&
		    flock(dir, LOCK_EX | LOCK_NB) == 0)
			sweep(parent, entry->d_name);
	}
}

static int hand_down_controllers(bool own_parent)
{
	static const char enable[] = "+memory +cpu +pids";
	int parent = parents[HIERARCHY_V2];
	int r = write_text_at(parent, "cgroup.subtree_control", enable);

	/* Only a group with no process of its own can. */
	if (r == -EBUSY && own_parent) {
		if (mkdirat(parent, MONITOR_GROUP, 0755) < 0 && errno != EEXIST)
			return -errno;
		TRY(write_text_at(parent, MONITOR_GROUP "/cgroup.procs", "0"));
		moved = true;
		r = write_text_at(parent, "cgroup.subtree_control", enable);
	}
	TRY(r);
	return write_text_at(cgroup_dirs[HIERARCHY_V2], "cgroup.subtree_control", enable);
}

static int make_directories(bool own_parent, bool (*is_gone)(unsigned number))
{
	for (size_t i = 0; i < HIERARCHIES && parents[i] >= 0; i++)
		sweep_all(parents[i], is_gone);
	for (size_t i = 0; i < HIERARCHIES && parents[i] >= 0; i++) {
		int r = or_errno(mkdirat(parents[i], own_name, 0700));

		/* What the sweep had to leave may still hold processes with these ids. */
		if (r == -EEXIST && i == HIERARCHY_V2)
			return -EADDRINUSE;
		if (r != -EEXIST)
			TRY(r);
		auto_close int dir = open_dir(parents[i], own_name);
		TRY(dir);
		/* The v2 lock decides. The others are shared, as two controllers may have one
		 * hierarchy. */
		if (flock(dir, i == HIERARCHY_V2 ? LOCK_EX | LOCK_NB : LOCK_SH) < 0)
			return -EADDRINUSE;
		cgroup_dirs[i] = take_fd(&dir);
	}
	/* CLONE_INTO_CGROUP asks for this too. The directory's mode keeps everyone else out. */
	TRY_SYS(fchmod(cgroup_dirs[HIERARCHY_V2], 0700));
	TRY_SYS(fchmodat(cgroup_dirs[HIERARCHY_V2], "cgroup.procs", 0666, 0));
	if (cgroups_are_hybrid()) {
		TRY_SYS(shortage_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
		TRY(cgroup_watch_memory(CGROUP_OF_ALL, shortage_fd));
		if (mkdirat(cgroup_dirs[HIERARCHY_MEMORY], CGROUP_OF_INITS, 0755) < 0 &&
		    errno != EEXIST)
			return -errno;
	} else {
		TRY(hand_down_controllers(own_parent));
	}
	return or_errno(mkdirat(cgroup_dirs[HIERARCHY_V2], CGROUP_OF_INITS, 0755));
}

int cgroups_open(const char *parent, unsigned number, bool (*is_gone)(unsigned number))
{
	FORMAT(own_name, "snipd.%u", number);
	int r = open_parents(parent);
	if (r >= 0)
		r = make_directories(!parent, is_gone);
	if (r >= 0 && faccessat(cgroup_dirs[HIERARCHY_V2], "cgroup.kill", F_OK, 0) < 0)
		r = -ENOSYS;
	if (r < 0)
		cgroups_close();
	return r;
}

void cgroups_close(void)
{
	static const char disable[] = "-memory -cpu -pids";

	if (moved) {
		sweep(parents[HIERARCHY_V2], own_name);
		write_text_at(cgroup_dirs[HIERARCHY_V2], "cgroup.subtree_control", disable);
		write_text_at(parents[HIERARCHY_V2], "cgroup.subtree_control", disable);
		write_text_at(parents[HIERARCHY_V2], "cgroup.procs", "0");
		/* What `snipd -- COMMAND` left running there is the user's, and stays. */
		unlinkat(parents[HIERARCHY_V2], MONITOR_GROUP, AT_REMOVEDIR);
		moved = false;
	}
	for (size_t i = 0; i < HIERARCHIES; i++) {
		if (cgroup_dirs[i] >= 0)
			sweep(parents[i], own_name);
		close_fd(&cgroup_dirs[i]);
		close_fd(&parents[i]);
	}
	close_fd(&shortage_fd);
}

/* The least that `limit` gives for any group above the daemon's directory, where 0 is no limit. */
static uint64_t least_above(enum hierarchy controller, uint64_t least, uint64_t (*limit)(int dir))
{
	int own = cgroup_dirs[cgroups_are_hybrid() ? controller : HIERARCHY_V2];

	for (auto_close int dir = open_dir(own, "..");
	     faccessat(dir, "cgroup.procs", F_OK, 0) == 0;) {
		auto_close int below = take_fd(&dir);

		least = MIN(least, limit(below) ?: least);
		dir = open_dir(below, "..");
	}
	return least;
}

static uint64_t memory_limit(int dir)
{
	return cgroups_are_hybrid()
		       ? cgroup_read_number(dir, "memory.stat", "hierarchical_memory_limit ")
		       : cgroup_read_number(dir, "memory.max", "");
}

uint64_t cgroups_memory_bytes(void)
{
	struct sysinfo machine;

	sysinfo(&machine);
	return least_above(HIERARCHY_MEMORY, (uint64_t)machine.totalram * machine.mem_unit,
			   memory_limit);
}

/* With no quota, v2 says "max" and v1 -1. */
static uint64_t cpu_limit(int dir)
{
	char text[64], *rest;

	read_text_at(dir, cgroups_are_hybrid() ? "cpu.cfs_quota_us" : "cpu.max", text,
		     sizeof(text));
	long long quota_us = strtoll(text, &rest, 10);
	uint64_t period_us = cgroups_are_hybrid() ? cgroup_read_number(dir, "cpu.cfs_period_us", "")
						  : strtoull(rest, NULL, 10);
	return quota_us > 0 && period_us ? howmany((uint64_t)quota_us * 1000, period_us) : 0;
}

uint64_t cgroups_cpu_thousandths(void)
{
	cpu_set_t cpus;
	int count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;

	return least_above(HIERARCHY_CPU, (uint64_t)count * 1000, cpu_limit);
}

int cgroups_cap_memory(uint64_t bytes)
{
	static uint64_t cap_bytes = UINT64_MAX;
	int dir = cgroup_dirs[HIERARCHY_V2];

	/* Where v1 refuses, v2 would make room by killing. */
	if (!cgroups_are_hybrid() &&
	    bytes < cgroup_read_number(dir, "memory.stat", "anon ") +
			    cgroup_read_number(dir, "memory.stat", "shmem "))
		return -EBUSY;
	TRY(cgroup_change_memory(CGROUP_OF_ALL, cap_bytes, bytes));
	cap_bytes = bytes;
	return 0;
}

uint64_t cgroups_outer_shortages(void)
{
	static uint64_t total;
	eventfd_t more;

	if (shortage_fd >= 0 && eventfd_read(shortage_fd, &more) == 0)
		total += more;
	return total;
}
