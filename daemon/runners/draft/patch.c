/*
 * Writes the patch. git compares copies of the files, under numbers and away from the project's
 * attributes, and gives the hunks; the headers are written here.
 */
#include <fcntl.h>
#include <ftw.h>
#include <unistr.h>

#include "base/paths.h"
#include "runners/draft/git.h"

#define COPIES STATE_DIR "/copies"
/* How much is copied before git is run, and so how far past the limit the work can go. */
#define BATCH_BYTES (16 * MIB)
#define BATCH_FILES 2000
/* A changed file is compared in memory. One that is larger than this and the limit is refused. */
#define LARGEST_FILE (64 * MIB)
/* No part's header is shorter, with its two ids, and without its names. */
#define HEADER_BYTES 110

/* One "diff --git". Either may be NULL; they differ in a move. */
struct part {
	struct file *old, *new;
	const char *kind; /* of its copies, if it has hunks */
};

static void put_name(struct buffer *out, const char *before, const char *prefix, const char *path)
{
	auto_buffer struct buffer name = { 0 };
	bool utf8 = !u8_check((const uint8_t *)path, strlen(path));

	buffer_puts(&name, "");
	for (const unsigned char *at = (const unsigned char *)path; *at; at++)
		if (*at < ' ' || *at == 0x7f || (*at > 0x7f && !utf8))
			buffer_printf(&name, "\\%03o", *at);
		else
			buffer_printf(&name, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
	const char *quote = strpbrk(name.data, " \\") ? "\"" : "";

	buffer_printf(out, "%s%s%s%s%s", before, quote, prefix, name.data, quote);
}

static void put_part(struct buffer *out, const struct part *part, const char *hunks, size_t size)
{
	const struct file *old = part->old, *new = part->new;
	bool same_mode = old && new && old->host.mode == new->draft.mode;

	put_name(out, "diff --git ", "a/", (old ? old : new)->path);
	put_name(out, " ", "b/", (new ? new : old)->path);
	if (!old) {
		buffer_printf(out, "\nnew file mode %o", new->draft.mode);
	} else if (!new) {
		buffer_printf(out, "\ndeleted file mode %o", old->host.mode);
	} else if (!same_mode) {
		buffer_printf(out, "\nold mode %o\nnew mode %o", old->host.mode, new->draft.mode);
	} else if (old != new) {
		put_name(out, "\nsimilarity index 100%\nrename from ", "", old->path);
		put_name(out, "\nrename to ", "", new->path);
	}
	buffer_printf(out, "\nindex %s..%s", old ? old->host.id.hex : BLOB_NONE,
		      new ? new->draft.id.hex : BLOB_NONE);
	if (same_mode)
		buffer_printf(out, " %o", new->draft.mode);
	if (size && hunks[0] == '@') {
		put_name(out, "\n--- ", old ? "a/" : "", old ? old->path : "/dev/null");
		put_name(out, "\n+++ ", new ? "b/" : "", new ? new->path : "/dev/null");
	}
	buffer_puts(out, "\n");
	buffer_add(out, hunks, size);
}

static bool is_text(const struct buffer *content)
{
	return !content->size || (!memchr(content->data, '\0', content->size) &&
				  !u8_check((const uint8_t *)content->data, content->size));
}

static void put_copy(const char *folder, size_t number, const char *kind,
		     const struct buffer *content)
{
	auto_free char *path = format(COPIES "/%s/%09zu.%s", folder, number, kind);
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	need(or_errno(fd), "write", path);
	need(write_all(fd, content->data, content->size), "write", path);
}

static int remove_entry(const char *path, const struct stat *st UNUSED, int type UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

static void remove_copies(void)
{
	nftw(COPIES, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static uint64_t old_size(const struct part *part)
{
	return part->old ? (uint64_t)part->old->host.st.st_size : 0;
}

static uint64_t new_size(const struct part *part)
{
	return part->new ? (uint64_t)part->new->draft.st.st_size : 0;
}

/* A move or a change of mode needs no hunks. */
static bool keeps_content(const struct part *part)
{
	if (!part->old || !part->new || old_size(part) != new_size(part))
		return false;
	version_read(part->old, HOST, NULL);
	version_read(part->new, DRAFT, NULL);
	return same(part->old->host.id.hex, part->new->draft.id.hex);
}

/* Returns how many bytes it copied. */
static size_t copy_part(struct part *part, size_t number, uint64_t limit)
{
	auto_buffer struct buffer old = { 0 }, new = { 0 };

	if (keeps_content(part))
		return 0;
	if (MAX(old_size(part), new_size(part)) > MAX(limit, LARGEST_FILE))
		refuse_large(MAX(old_size(part), new_size(part)), limit);
	if (part->old)
		version_read(part->old, HOST, &old);
	if (part->new)
		version_read(part->new, DRAFT, &new);
	if (old.size == new.size && (!old.size || !memcmp(old.data, new.data, old.size)))
		return 0;
	part->kind = is_text(&old) && is_text(&new) ? "text" : "data";
	put_copy("a", number, part->kind, &old);
	put_copy("b", number, part->kind, &new);
	return old.size + new.size;
}

static void compare_copies(struct buffer *output, size_t most, uint64_t limit)
{
	static const char *const args[] = { "diff", "--no-index", "--no-renames", "--binary", "a",
					    "b",    NULL };
	struct git git = git_start(git_own_directory(), COPIES, args);

	git_read(&git, output, most);
	int code = git_finish(&git);

	if (output->size > most)
		refuse_large(output->size, limit);
	if (code != 1)
		refuse("git could not compare the files");
}

/* Appends as many of the parts as make a batch, and returns how many that was. */
static size_t put_batch(struct buffer *patch, struct part *parts, size_t count, uint64_t limit)
{
	auto_buffer struct buffer output = { 0 };
	size_t taken = 0, bytes = 0;

	remove_copies();
	need(make_mount_point(COPIES "/a", true), "make", COPIES);
	need(make_mount_point(COPIES "/b", true), "make", COPIES);
	for (; taken < MIN(count, BATCH_FILES) && bytes < BATCH_BYTES; taken++)
		bytes += copy_part(&parts[taken], taken, limit);
	/* git's own headers are dropped, so it may write that much more. */
	if (bytes)
		compare_copies(&output, limit + taken * 4 * HEADER_BYTES, limit);

	const char *at = output.data ?: "";
	for (const struct part *part = parts; part < parts + taken; part++) {
		const char *hunks = NULL;

		if (part->kind) {
			hunks = strstr(at,
				       same(part->kind, "text") ? "\n@@ " : "\nGIT binary patch\n");
			if (!hunks++)
				refuse("git could not compare the files");
			at = strstr(hunks, "\ndiff --git ");
			at = at ? at + 1 : output.data + output.size;
		}
		put_part(patch, part, hunks, hunks ? (size_t)(at - hunks) : 0);
	}
	return taken;
}

static size_t list_parts(struct scan *scan, struct part *parts)
{
	struct part *next = parts;

	moves_find(scan);
	FOR_EACH_FILE(file, scan) {
		struct file *old = file->host.mode ? file : file->twin;
		struct file *new = file->draft.mode ? file : NULL;

		if (file->verdict != OFFERED || (!new && (file->twin || !old)))
			continue;
		/* git has no header for a file that becomes a link, or the reverse. */
		if (old && new && (old->host.mode == BLOB_LINK) != (new->draft.mode == BLOB_LINK)) {
			*next++ = (struct part){ .old = old };
			old = NULL;
		}
		*next++ = (struct part){ .old = old, .new = new };
	}
	return (size_t)(next - parts);
}

/* What a file gains or loses counts uncompressed, in a binary one too. */
static uint64_t least_size(const struct part *part)
{
	uint64_t change = MAX(old_size(part), new_size(part)) - MIN(old_size(part), new_size(part));
	size_t name = strlen((part->new ? part->new : part->old)->path);

	return HEADER_BYTES + 2 * name + change;
}

void patch_make(struct scan *scan, uint64_t limit, struct buffer *patch)
{
	auto_free struct part *parts = must(calloc(2 * scan->count + 1, sizeof(*parts)));
	size_t count = list_parts(scan, parts);
	uint64_t least = 0;

	/* Most refusals need no comparison. */
	for (const struct part *part = parts; part < parts + count; part++)
		least += least_size(part);
	if (least > limit)
		refuse_large(least, limit);
	atexit(remove_copies);
	for (size_t done = 0; done < count;) {
		done += put_batch(patch, parts + done, count - done, limit);
		if (patch->size > limit)
			refuse_large(patch->size, limit);
	}
}
