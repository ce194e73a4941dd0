/*
 * Tells the draft's changes from the host's. Each scan leaves the next a record of what each file
 * started from. A file with no record was the same on both sides at the last scan.
 */
#include <fcntl.h>
#include <time.h>

#include "base/paths.h"
#include "base/tree.h"
#include "runners/draft/draft.h"

#define HISTORY STATE_DIR "/history"
/* How much is read only for the record. Past that, a file that the host touches has changed. */
#define RECORD_BYTES (256 * MIB)
#define BYTES_PER_OPEN (16 * KIB)
/* A file written twice within a tick of the kernel's clock keeps its ctime. */
#define TICK_NS 20000000
/* The mode of an origin that was gone before it could be read. */
#define LOST 1

/* On disk, each is followed by its path and a NUL. */
struct record {
	const char *path;
	struct version origin, draft;
};

static struct {
	int64_t began_ns;
	uint64_t fingerprint;
} last, this;
static void *records;

static int compare_records(const void *a, const void *b)
{
	return strcmp(((const struct record *)a)->path, ((const struct record *)b)->path);
}

static int64_t birth_of_draft(void)
{
	struct statx st;

	need(or_errno(statx(roots[UPPER].fd, "", AT_EMPTY_PATH, STATX_BTIME, &st)), "look at",
	     roots[UPPER].path);
	return st.stx_btime.tv_sec * 1000000000LL + st.stx_btime.tv_nsec;
}

int64_t history_load(void)
{
	FILE *saved = fopen(HISTORY, "re");
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	this.began_ns = ns_of(now);
	if (!saved || fread(&last, sizeof(last), 1, saved) != 1)
		last.began_ns = birth_of_draft();
	for (struct record record; saved && fread(&record, sizeof(record), 1, saved) == 1;) {
		char *path = NULL;
		size_t size = 0;

		if (getdelim(&path, &size, '\0', saved) < 0)
			break;
		record.path = path;
		record.origin.id.hex[BLOB_ID_LENGTH] = record.draft.id.hex[BLOB_ID_LENGTH] = '\0';
		must(tsearch(memcpy(must(malloc(sizeof(record))), &record, sizeof(record)),
			     &records, compare_records));
	}
	if (saved)
		fclose(saved);
	return last.began_ns;
}

static bool was_unchanged(const struct record *record)
{
	const struct version *origin = &record->origin, *draft = &record->draft;

	return origin->mode == draft->mode &&
	       (!origin->mode || (origin->id.hex[0] && same(origin->id.hex, draft->id.hex)));
}

/* `idle`: the run has written nothing since the last scan, so whatever moved was the host. */
static enum verdict judge_recorded(struct file *file, const struct record *record, bool idle)
{
	bool applied = version_is(file, HOST, &record->draft);

	file->origin = applied ? file->host : record->origin;
	if (version_is(file, DRAFT, &file->origin) || (idle && (applied || was_unchanged(record))))
		return BEHIND;
	return applied || version_is(file, HOST, &file->origin) ? OFFERED : CONFLICT;
}

/* Whether a file that looks new was in fact there when the run changed it. */
static bool was_removed_on_host(const struct scan *scan, const struct file *file)
{
	if (file->missed || !file->folder_changed || !file->source_ino)
		return file->missed;
	FOR_EACH_FILE(other, scan)
		if (layer_ino(&other->host.st) == file->source_ino)
			return false; /* the run moved it here */
	return true;
}

static enum verdict judge_new(const struct scan *scan, struct file *file, bool idle)
{
	int64_t host_ns = ns_of(file->host.st.st_ctim);

	if (idle && !file->written_ns)
		return BEHIND;
	file->origin.mode = LOST;
	if (!file->host.mode)
		return was_removed_on_host(scan, file) ? CONFLICT : OFFERED;
	/* The second test is for a file that the last scan passed over as ignored. */
	if (host_ns > last.began_ns || (file->written_ns && host_ns > file->written_ns))
		return CONFLICT;
	return OFFERED;
}

void history_judge(struct scan *scan, bool between_calls)
{
	bool idle = between_calls && scan->fingerprint == last.fingerprint;

	FOR_EACH_FILE(file, scan) {
		const struct record *record = tree_find(&(struct record){ .path = file->path },
							&records, compare_records);

		/* A file that has not been written since takes its id from the record. */
		if (record) {
			version_is(file, DRAFT, &record->draft);
			version_is(file, HOST, &record->origin);
		}
		if (version_sides_agree(file))
			file->verdict = SAME;
		else if (record)
			file->verdict = judge_recorded(file, record, idle);
		else
			file->verdict = judge_new(scan, file, idle);
	}
}

/* Returns that side's version, read if the budget allows. */
static struct version for_record(struct file *file, enum side side, uint64_t *budget)
{
	struct version *version = side == HOST ? &file->host : &file->draft;
	uint64_t cost = (uint64_t)version->st.st_size + BYTES_PER_OPEN;

	if (version->mode && !version->id.hex[0] && cost <= *budget) {
		*budget -= cost;
		version_read(file, side, NULL);
	}
	struct version kept = *version;

	if (kept.id.hex[0] && ns_of(kept.st.st_ctim) > this.began_ns - TICK_NS)
		kept.st.st_ino = 0;
	return kept;
}

void history_save(struct scan *scan)
{
	auto_buffer struct buffer saved = { 0 };
	uint64_t budget = RECORD_BYTES;

	this.fingerprint = scan->fingerprint;
	buffer_add(&saved, &this, sizeof(this));
	FOR_EACH_FILE(file, scan) {
		struct record record = { .draft = for_record(file, DRAFT, &budget) };

		if (file->verdict != CONFLICT)
			file->origin = file->verdict == BEHIND ? record.draft
							       : for_record(file, HOST, &budget);
		record.origin = file->origin;
		buffer_add(&saved, &record, sizeof(record));
		buffer_add(&saved, file->path, strlen(file->path) + 1);
	}
	need(make_parents(HISTORY), "make", STATE_DIR);
	auto_close int fd = open(HISTORY ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	need(or_errno(fd), "write", HISTORY);
	need(write_all(fd, saved.data, saved.size), "write", HISTORY);
	need(or_errno(rename(HISTORY ".new", HISTORY)), "write", HISTORY);
}
