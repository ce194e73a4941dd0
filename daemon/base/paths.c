#include "base/paths.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int open_resolving(int dir_fd, const char *path, int flags, uint64_t resolve)
{
	struct open_how how = { (uint64_t)(flags | O_CLOEXEC), flags & O_CREAT ? 0644 : 0,
				resolve };
	int fd, tries = 0;

	/* A confined lookup through ".." gives up if anything on the machine is mounted meanwhile.
	 */
	do
		fd = or_errno(syscall(SYS_openat2, dir_fd, path, &how, sizeof(how)));
	while (fd == -EAGAIN && ++tries < 100);
	return fd;
}

int make_parents(const char *path)
{
	auto_free char *copy = must(strdup(path));

	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(copy, 0755) < 0 && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	return 0;
}

static int make_node(const char *path, bool directory)
{
	int r = or_errno(directory ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0));

	return r == -EEXIST ? 0 : r;
}

int make_mount_point(const char *path, bool directory)
{
	int r = make_node(path, directory);

	if (r != -ENOENT)
		return r;
	TRY(make_parents(path));
	return make_node(path, directory);
}
