/* Runs in a template, without privilege, and then in each of its runners. */
#include "runners/template/belongings.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/eventfd.h>

#include "runners/template/changes.h"
#include "wire/plan.h"

static int private_fds[8];
static size_t private_count;

static bool shares_memory(void)
{
	FILE *maps = must(fopen("/proc/self/maps", "re"));
	auto_free char *line = NULL;
	bool shared = false;

	for (size_t size = 0; !shared && getline(&line, &size, maps) > 0;)
		shared = starts_with(strchr(line, ' '), " rw-s") ||
			 starts_with(strchr(line, ' '), " rwxs");
	(void)fclose(maps);
	return shared;
}

bool belongings_check(int (*is_private)(int fd))
{
	DIR *dir = must(opendir("/proc/self/fd"));
	bool fine = !shares_memory();

	for (struct dirent *entry; fine && (entry = readdir(dir));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd <= TEMPLATE_FD || fd == dirfd(dir) || fd == changes_fd())
			continue;
		fine = is_private && is_private(fd) && private_count < COUNT(private_fds);
		if (fine)
			private_fds[private_count++] = fd;
	}
	closedir(dir);
	return fine;
}

/* Ruby aborts if it cannot close these, and keeps them if its pid happens to be its parent's. */
int belongings_renew(void)
{
	for (size_t i = 0; i < private_count; i++) {
		auto_close int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

		TRY_SYS(fd);
		if (fd == private_fds[i])
			take_fd(&fd);
		else
			TRY_SYS(dup3(fd, private_fds[i], O_CLOEXEC));
	}
	return 0;
}
