/* Sends back what a run left behind. Everything there is hostile, so only regular files are read.
 */
#include "init/init.h"

#include <dirent.h>
#include <fcntl.h>
#include <search.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/paths.h"

#define NO_ESCAPE (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV)
#define MAX_UNFETCHED 100

struct packer {
	const struct job *job;
	uint64_t files_left, bytes_left;
	unsigned named; /* files that were not fetched */
	struct left_out left_out;
	const char *top; /* what the names start with: "", or an absolute path and a slash */
	/* The job's patterns. A caller may name each of many files, so plain names are looked up.
	 */
	void *names;
	struct buffer globs;
};

static int send_file(int to, enum frame_type type, const char *name, int fd, uint64_t size)
{
	struct frame frame = { type, (uint32_t)strlen(name), size };

	TRY(write_all(to, &frame, sizeof(frame)));
	TRY(write_all(to, name, frame.name_size));
	while (size) {
		int sent = or_errno(sendfile(to, fd, NULL, size));

		TRY(sent ? sent : -ENODATA);
		size -= (uint64_t)sent;
	}
	return 0;
}

static int open_regular(int dir, const char *name, uint64_t *size)
{
	/* Nonblocking, because the run may have left a FIFO here. */
	auto_close int fd = open_resolving(dir, name, O_RDONLY | O_NONBLOCK, NO_ESCAPE);
	struct stat st;

	TRY(fd);
	TRY_SYS(fstat(fd, &st));
	*size = (uint64_t)st.st_size;
	return S_ISREG(st.st_mode) ? take_fd(&fd) : -EINVAL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void sort_patterns(struct packer *packer)
{
	const struct buffer *patterns = &packer->job->patterns;

	for (size_t at = 0; at < patterns->size; at += strlen(patterns->data + at) + 1) {
		const char *pattern = patterns->data + at;

		if (strpbrk(pattern, "*?[\\"))
			buffer_add(&packer->globs, pattern, strlen(pattern) + 1);
		else
			must(tsearch(pattern, &packer->names, compare_names));
	}
}

static bool wanted(const struct packer *packer, enum frame_type type, const char *path)
{
	const struct buffer *globs = &packer->globs;

	if (type == FRAME_IMAGE || tfind(path, &packer->names, compare_names))
		return true;
	for (size_t at = 0; at < globs->size; at += strlen(globs->data + at) + 1)
		if ((globs->data[at] == '/') == (*path == '/') &&
		    glob_matches(globs->data + at, path))
			return true;
	return false;
}

static int name_unfetched(struct packer *packer, const char *name)
{
	if (!packer->job->wants_names || packer->named == MAX_UNFETCHED ||
	    strlen(name) > MAX_FILE_NAME || *name == '.' || strstr(name, "/."))
		return 0;
	packer->named++;
	return send_file(packer->job->fd, FRAME_UNFETCHED, name, -1, 0);
}

static int pack_file(struct packer *packer, enum frame_type type, int base, const char *path)
{
	auto_free char *name = format("%s%s", packer->top, path);
	uint64_t size = 0;

	if (!wanted(packer, type, name))
		return name_unfetched(packer, name);
	auto_close int fd = strlen(name) > MAX_FILE_NAME ? -1 : open_regular(base, path, &size);
	if (fd >= 0 && packer->files_left && size <= packer->bytes_left) {
		packer->files_left--;
		packer->bytes_left -= size;
		return send_file(packer->job->fd, type, name, fd, size);
	}
	if (fd >= 0)
		packer->left_out.cuts |= packer->files_left ? CUT_FILE_BYTES : CUT_FILE_COUNT;
	(*(type == FRAME_IMAGE ? &packer->left_out.images : &packer->left_out.files))++;
	return 0;
}

/* `prefix` is "" or ends with a slash. */
static int pack_tree(struct packer *packer, enum frame_type type, int base, const char *prefix)
{
	auto_close int dir = open_resolving(base, *prefix ? prefix : ".", O_RDONLY, NO_ESCAPE);
	auto_free struct dirent **entries = NULL;
	int count = dir < 0 ? 0 : scandirat(dir, ".", &entries, NULL, versionsort), r = 0;

	close_fd(&dir);
	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];
		bool is_dir = entry->d_type == DT_DIR;
		auto_free char *path = format("%s%s%s", prefix, entry->d_name, is_dir ? "/" : "");

		if (!path_is_plain(entry->d_name))
			continue;
		if (r == 0 && is_dir)
			r = pack_tree(packer, type, base, path);
		else if (r == 0 && entry->d_type == DT_REG)
			r = pack_file(packer, type, base, path);
		if (type == FRAME_IMAGE)
			unlinkat(base, path, 0);
	}
	return r;
}

static int pack_place(struct packer *packer, const char *place, const char *top)
{
	const struct buffer *patterns = &packer->job->patterns;
	/* The other places hold the code, or what runtimes keep for themselves. */
	bool needed =
		packer->job->wants_names && (!*top || same(place, "/tmp") || same(place, "/mnt"));

	for (size_t at = 0; at < patterns->size; at += strlen(patterns->data + at) + 1)
		needed |= *top ? starts_with(patterns->data + at, top) : patterns->data[at] != '/';
	if (!needed)
		return 0;

	auto_close int base = open_resolving(AT_FDCWD, place, O_PATH, RESOLVE_NO_SYMLINKS);
	packer->top = top;
	return pack_tree(packer, FRAME_FILE, base, "");
}

static int pack_fetched(struct packer *packer)
{
	static const char *const places[] = { SCRATCH_PLACES };
	char top[32];

	sort_patterns(packer);
	int r = pack_place(packer, packer->job->files_dir, "");
	for (size_t i = 0; r == 0 && i < COUNT(places); i++)
		r = pack_place(packer, places[i], FORMAT(top, "%s/", places[i]));
	tdestroy(packer->names, free_nothing);
	buffer_free(&packer->globs);
	packer->top = "";
	return r;
}

static int pack_patch(const struct job *job, const struct init_setup *setup)
{
	auto_fds struct fds printed = { 0 };
	struct stat st = { 0 };

	if (!job->wants_patch && !setup->session)
		return 0;
	int status = draft_inspect(job->wants_patch ? ERRAND_PATCH : ERRAND_AFTER, &printed);
	if (!job->wants_patch)
		return 0;
	/* The list of changes comes on top of the patch, and is shorter. */
	if (status == 0 && (!printed.count || fstat(printed.fd[0], &st) < 0 ||
			    (uint64_t)st.st_size > 2 * setup->max_patch + MIB ||
			    lseek(printed.fd[0], 0, SEEK_SET) < 0))
		return 0;
	return status ? 0
		      : send_file(job->fd, FRAME_PATCH, "", printed.fd[0], (uint64_t)st.st_size);
}

int pack_results(const struct job *job, const struct init_setup *setup)
{
	struct packer packer = { job, setup->max_files, setup->max_files_size, .top = "" };
	auto_close int scratch = open_resolving(AT_FDCWD, "/snip", O_PATH, 0);
	uint64_t size;

	auto_close int report = open_regular(scratch, "out/report", &size);
	auto_close int images = open_resolving(scratch, "out/images", O_PATH, NO_ESCAPE);

	/* Even if the front is gone, these must not turn up in a session's next call. */
	if (report >= 0 && setup->session)
		unlinkat(scratch, "out/report", 0);
	int r = pack_tree(&packer, FRAME_IMAGE, images, "");
	TRY(pack_patch(job, setup));
	TRY(r);
	if (report >= 0 && size)
		TRY(send_file(job->fd, FRAME_REPORT, "", report, MIN(size, setup->max_report)));
	if (job->patterns.size || job->wants_names)
		TRY(pack_fetched(&packer));

	auto_buffer struct buffer end = { 0 };
	buffer_add(&end, &(struct frame){ FRAME_END, 0, sizeof(packer.left_out) },
		   sizeof(struct frame));
	buffer_add(&end, &packer.left_out, sizeof(packer.left_out));
	return write_all(job->fd, end.data, end.size);
}
