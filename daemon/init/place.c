/* Puts a request's code and files in the scratch space, as the run's user. */
#include "init/init.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/paths.h"

#define MAX_FRAME (66 * MIB)

static int place(struct job *job, enum frame_type type, uint64_t size, bool replace)
{
	const char *dir = type == FRAME_CODE ? CODE_DIR : job->files_dir;
	auto_free char *path =
		*job->name == '/' ? format("%s", job->name) : format("%s/%s", dir, job->name);
	static char chunk[64 * KIB];

	if (!path_is_plain(path + 1))
		return -EINVAL;
	TRY(make_parents(path));
	/* Nonblocking, because a session may have left a FIFO here. */
	auto_close int fd = open_resolving(
		AT_FDCWD, path, O_WRONLY | O_CREAT | O_NONBLOCK | (replace ? O_TRUNC : O_EXCL),
		RESOLVE_NO_SYMLINKS);
	TRY(fd);
	for (size_t part; (part = MIN(size, sizeof(chunk))); size -= part) {
		TRY(read_all(job->fd, chunk, part));
		TRY(write_all(fd, chunk, part));
	}
	return type == FRAME_PROGRAM ? or_errno(chmod(path, 0755)) : 0;
}

int place_job(struct job *job, bool replace)
{
	for (struct frame frame;;) {
		TRY(read_all(job->fd, &frame, sizeof(frame)));
		if (frame.name_size > MAX_FILE_NAME || frame.size > MAX_FRAME ||
		    frame.type > FRAME_GO)
			return -EBADMSG;
		job->name[frame.name_size] = '\0';
		TRY(read_all(job->fd, job->name, frame.name_size));
		if (frame.type == FRAME_GO) {
			buffer_printf(&job->fields, "%08x", (unsigned)frame.size);
			TRY(read_all(job->fd, buffer_room(&job->fields, frame.size), frame.size));
			buffer_commit(&job->fields, frame.size);
			return 0;
		}
		if (frame.type == FRAME_PATCH)
			job->wants_patch = true;
		else if (frame.type == FRAME_UNFETCHED)
			job->wants_names = true;
		else if (frame.type == FRAME_BESIDE)
			job->files_dir = CODE_DIR;
		else if (frame.type == FRAME_FETCH)
			buffer_add(&job->patterns, job->name, strlen(job->name) + 1);
		else
			TRY(place(job, frame.type, frame.size, replace));
	}
}
