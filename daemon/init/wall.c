/* Reads back the one confinement step that a runner takes by itself. */
#include "init/init.h"

#include <dirent.h>
#include <fcntl.h>

static int count_filters(const char *status_file)
{
	static const char field[] = "\nSeccomp_filters:";
	char text[8192];

	TRY(read_text_at(AT_FDCWD, status_file, text, sizeof(text)));
	const char *found = strstr(text, field);
	return found ? (int)strtol(found + strlen(field), NULL, 10) : -ENOENT;
}

/* Init has one filter more than it inherited, as a runner has before it loads the wall. */
int wall_check(pid_t runner)
{
	auto_free struct dirent **threads = NULL;
	char path[512];
	int own = count_filters("/proc/self/status");
	int count = or_errno(scandir(FORMAT(path, "/proc/%d/task", runner), &threads, NULL, NULL));
	int r = MIN(own, count);

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *thread = threads[i];

		FORMAT(path, "/proc/%d/task/%s/status", runner, thread->d_name);
		if (thread->d_name[0] != '.' && count_filters(path) <= own)
			r = -EPERM;
	}
	return r;
}
