#include "lib/rescue.h"

#include <fcntl.h>

char *rescue_patch(const struct buffer *patch)
{
	const char *places[] = { getenv("TMPDIR"), "/var/tmp", "/tmp", getenv("HOME") };

	for (size_t i = 0; i < COUNT(places); i++) {
		if (!places[i] || *places[i] != '/')
			continue;

		char *path = format("%s/snipctl-XXXXXX.patch", places[i]);
		auto_close int fd = mkostemps(path, strlen(".patch"), O_CLOEXEC);

		if (fd >= 0 && write_all(fd, patch->data, patch->size) == 0)
			return path;
		if (fd >= 0)
			unlink(path);
		free(path);
	}
	return NULL;
}
