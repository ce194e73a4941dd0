#include "base/gitdir.h"

#include <fcntl.h>

#include "base/buffer.h"

#define POINTER "gitdir: "

int gitdir_open(int dir_fd, const char *folder)
{
	auto_free char *path = format("%s.git", folder);
	auto_close int fd = openat(dir_fd, path, O_PATH | O_CLOEXEC);
	char text[PATH_MAX];
	struct stat st;

	TRY_SYS(fd);
	TRY_SYS(fstat(fd, &st));
	if (S_ISDIR(st.st_mode))
		return take_fd(&fd);
	if (!S_ISREG(st.st_mode) || read_text_at(dir_fd, path, text, sizeof(text)) < 0 ||
	    !starts_with(text, POINTER))
		return -ENOTDIR;
	const char *named = text + strlen(POINTER);
	auto_free char *target =
		format("%s%.*s", *named == '/' ? "" : folder, (int)strcspn(named, "\r\n"), named);

	return or_errno(openat(dir_fd, target, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

void gitdir_look(int dir_fd, const char *folder, struct stat *st)
{
	auto_close int fd = gitdir_open(dir_fd, folder);

	if (fd >= 0)
		fstat(fd, st);
}
