/* Puts a request's code and files in the scratch space, as the run's user. */
#include "init/init.h"

#include <fcntl.h>

#include "base/paths.h"

#define MAX_FIELDS (64 * MIB)

static void receive(int fd, void *data, size_t size)
{
	int r = read_all(fd, data, size);

	if (r < 0)
		init_fail(NOTE_FAILED, "receive job", r);
}

static int place(int from, const char *dir, const char *name, uint64_t size)
{
	auto_free char *path = format("%s/%s", dir, name);
	static char chunk[64 * KIB];

	if (!path_is_plain(name))
		return -EINVAL;
	TRY(make_parents(path));
	auto_close int fd =
		open_resolving(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, RESOLVE_NO_SYMLINKS);
	TRY(fd);
	for (size_t part; (part = MIN(size, sizeof(chunk))); size -= part) {
		receive(from, chunk, part);
		TRY(write_all(fd, chunk, part));
	}
	return 0;
}

void place_job(struct job *job)
{
	for (;;) {
		char name[MAX_FILE_NAME + 1] = "";
		struct frame frame;

		receive(job->fd, &frame, sizeof(frame));
		if (frame.name_size > MAX_FILE_NAME || frame.size > MAX_FIELDS ||
		    frame.type > FRAME_GO)
			init_fail(NOTE_FAILED, "receive job", -EBADMSG);
		receive(job->fd, name, frame.name_size);
		if (frame.type == FRAME_GO) {
			receive(job->fd, buffer_room(&job->fields, frame.size), frame.size);
			buffer_commit(&job->fields, frame.size);
			return;
		}
		if (frame.type == FRAME_FETCH) {
			buffer_add(&job->patterns, name, strlen(name) + 1);
			continue;
		}
		int r = place(job->fd, frame.type == FRAME_CODE ? CODE_DIR : FILES_DIR, name,
			      frame.size);
		if (r < 0)
			init_fail(NOTE_NOT_PLACED, name, r);
	}
}
