#include "sandbox/idmap.h"

#include <fcntl.h>
#include <mntent.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/paths.h"
#include "base/syscalls.h"

static int write_map(int proc_fd, pid_t pid, const char *file, id_t id, const struct idmap *map)
{
	auto_buffer struct buffer text = { 0 };
	id_t run = map->run_id;
	char path[64];

	/* The kernel wants some mapping, and no file has the run's id. */
	buffer_printf(&text, "%u %u 1\n", id == NO_ID ? run : id, run);
	/* A file whose owner or group is unmapped can be neither written nor removed. */
	if (map->writable && id > 0)
		buffer_printf(&text, "0 0 %u\n", MIN(id, run));
	if (map->writable && id + 1 < run)
		buffer_printf(&text, "%u %u %u\n", id + 1, id + 1, run - id - 1);
	return write_text_at(proc_fd, FORMAT(path, "%d/%s", pid, file), text.data);
}

static int hold_namespace(void *nothing UNUSED)
{
	_exit(EXIT_SUCCESS);
}

/* A mapping is a user namespace, which only a new process can make. Its zombie is enough. */
static int make_mapping(int proc_fd, const struct idmap *map)
{
	static _Alignas(16) char stack[64 * KIB];
	char path[64];
	pid_t pid = clone(hold_namespace, stack + sizeof(stack),
			  CLONE_NEWUSER | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, NULL);

	TRY_SYS(pid);
	int r = write_map(proc_fd, pid, "uid_map", map->uid, map);
	if (r >= 0)
		r = write_map(proc_fd, pid, "gid_map", map->gid, map);
	if (r >= 0)
		r = or_errno(
			openat(proc_fd, FORMAT(path, "%d/ns/user", pid), O_RDONLY | O_CLOEXEC));
	waitpid(pid, NULL, 0);
	return r;
}

static int clone_mapped(int dir_fd, unsigned flags, int mapping, bool writable)
{
	struct mount_attr attr = {
		.attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
			    (writable ? 0 : MOUNT_ATTR_RDONLY),
		/* Or a mount made on it in the sandbox would appear on the host. */
		.propagation = MS_PRIVATE,
		.userns_fd = (uint64_t)mapping,
	};

	flags |= AT_EMPTY_PATH;
	auto_close int tree = open_tree(dir_fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | flags);
	TRY_SYS(tree);
	TRY_SYS(mount_setattr(tree, "", flags, &attr, sizeof(attr)));
	return take_fd(&tree);
}

/* The kernel does not say which mount it objected to, so each is tried alone. */
static int name_culprit(int proc_fd, int dir_fd, const char *path, int mapping, int error,
			struct cause *why)
{
	FILE *table = fdopen(openat(proc_fd, "self/mounts", O_RDONLY | O_CLOEXEC), "r");
	char culprit[PATH_MAX] = "", type[NAME_SIZE] = "unknown";

	for (struct mntent *entry; table && (entry = getmntent(table));) {
		bool above = path_within(path, entry->mnt_dir);

		if (!above && !path_within(entry->mnt_dir, path))
			continue;
		auto_close int below =
			above ? -1
			      : open_resolving(dir_fd, entry->mnt_dir + strlen(path) + 1, O_PATH,
					       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
		auto_close int tree = clone_mapped(above ? dir_fd : below, 0, mapping, false);
		if (tree < 0 && strlen(entry->mnt_dir) >= strlen(culprit)) {
			FORMAT(culprit, "%s", entry->mnt_dir);
			FORMAT(type, "%s", entry->mnt_type);
		}
	}
	if (table)
		(void)fclose(table);
	return because(why, CAUSE_CANNOT_IDMAP, *culprit ? culprit : path, type, DECIMAL(-error));
}

int idmap_mapping(int proc_fd, const struct idmap *map, struct cause *why)
{
	int mapping = make_mapping(proc_fd, map);

	return mapping >= 0 ? mapping : step_failed(why, "map ids", mapping);
}

int idmap_clone(int proc_fd, int dir_fd, const char *path, int mapping, bool writable,
		struct cause *why)
{
	/* Recursive, or the copy would show what a mount in the directory covers. */
	int tree = clone_mapped(dir_fd, AT_RECURSIVE, mapping, writable);

	return tree >= 0 ? tree : name_culprit(proc_fd, dir_fd, path, mapping, tree, why);
}
