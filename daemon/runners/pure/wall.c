#include "runners/pure/wall.h"

#include "base/util.h"

#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

void wall_raise(void)
{
	static struct sock_filter rules[BPF_MAXINSNS];

	int fd = open("/snip/wall", O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, rules, sizeof(rules));
	if (size < 0)
		err(126, "read /snip/wall");
	close(fd);

	struct sock_fprog filter = { .len = (size_t)size / sizeof(*rules), .filter = rules };
	/* A positive result names a thread that could not follow. */
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0)
		err(126, "load /snip/wall");
}
