#include "host/ledger.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "policy/spelling.h"

static char *path;

int ledger_open(const char *socket_path, void (*found)(uid_t uid, const char *name))
{
	auto_buffer struct buffer text = { 0 };
	struct stat st;

	path = format("%s.sessions", socket_path);
	auto_close int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? 0 : -errno;
	if (fstat(fd, &st) < 0 || st.st_uid != 0 || !S_ISREG(st.st_mode))
		return -EPERM;
	TRY(buffer_read(&text, fd, (size_t)st.st_size));
	for (char *rest = text.data, *line, *name; (line = strsep(&rest, "\n"));) {
		uid_t uid = (uid_t)strtoul(line, &name, 10);

		if (*name == ' ' && spelling_is_name(name + 1))
			found(uid, name + 1);
	}
	return 0;
}

void ledger_add(struct buffer *names, uid_t uid, const char *name)
{
	buffer_printf(names, "%u %s\n", uid, name);
}

int ledger_write(const struct buffer *names)
{
	if (!path)
		return 0;
	if (!names->size)
		return or_errno(unlink(path));

	auto_free char *temporary = format("%s.XXXXXX", path);
	auto_close int fd = mkostemp(temporary, O_CLOEXEC);
	TRY_SYS(fd);
	int r = write_all(fd, names->data, names->size);
	if (r < 0 || (r = or_errno(rename(temporary, path))) < 0)
		unlink(temporary);
	return r;
}
