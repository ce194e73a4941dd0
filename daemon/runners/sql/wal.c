/*
 * A VFS for WAL databases in a read-only directory.
 *
 * SQLite reads one correctly while its -wal and -shm files exist, but the last writer to close
 * deletes them, and a reader here cannot make them again. So a missing -wal reads as empty, and a
 * missing -shm as one that no writer has set up. SQLite then keeps a private index, and looks for a
 * writer at the start of each transaction. Its lock on the database keeps both files in place once
 * they have appeared.
 *
 * What is lost is the lock in the -shm that keeps a checkpoint from rewriting pages in the middle
 * of a transaction. That lock is owed: each read takes it if the file has appeared, and fails if a
 * checkpoint got there first.
 */
#include "runners/sql/wal.h"

#include "base/util.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <time.h>

/* From "WAL-mode File Format" in SQLite's documentation. */
#define WRITE_LOCK 0
#define FIRST_READ_LOCK 3
#define INDEX_PAGE_BYTES 32768

/* Longer than the tick of a file's timestamps. */
#define TICK_US 20000

/* Follows the system VFS's own part of each file. */
struct state {
	const sqlite3_io_methods *system; /* NULL for a -wal that is still missing */
	sqlite3_io_methods methods;
	const char *name;
	int flags;
	sqlite3_file *database;

	bool has_index, overtaken;
	unsigned owed; /* a bit for each shared lock that was granted with no -shm to hold it */
	struct timespec changed;
};

bool wal_quiet;
static sqlite3_vfs *system_vfs, vfs;

static struct state *state_of(sqlite3_file *file)
{
	return (struct state *)((char *)file + system_vfs->szOsFile);
}

static bool is_missing(const char *name, const char *suffix)
{
	char path[PATH_MAX];

	return access(FORMAT(path, "%s%s", name, suffix), F_OK) < 0 && errno == ENOENT;
}

static int map_index(sqlite3_file *file, int page, int size, int extend, void volatile **memory)
{
	struct state *state = state_of(file);

	*memory = NULL;
	if (!state->has_index && is_missing(state->name, "-shm"))
		return SQLITE_READONLY_CANTINIT;
	int r = state->system->xShmMap(file, page, size, extend, memory);
	state->has_index |= r == SQLITE_OK || (r & 0xff) == SQLITE_READONLY;
	return r;
}

static int unmap_index(sqlite3_file *file, int delete)
{
	state_of(file)->has_index = false;
	return state_of(file)->system->xShmUnmap(file, delete);
}

/* Opens the -shm if it has appeared. False if it has not; `has_index` says whether it opened. */
static bool find_index(sqlite3_file *file)
{
	struct state *state = state_of(file);
	void volatile *memory;

	return state->has_index ||
	       map_index(file, 0, INDEX_PAGE_BYTES, false, &memory) != SQLITE_READONLY_CANTINIT ||
	       state->has_index;
}

/* Notes when the database last changed, and waits until another change could not look the same. */
static int note_change_time(struct state *state)
{
	struct timespec now;
	struct stat st;

	if (stat(state->name, &st) < 0 || clock_gettime(CLOCK_REALTIME, &now) < 0)
		return SQLITE_IOERR_FSTAT;
	state->changed = st.st_ctim;
	long tick_us = st.st_ctim.tv_nsec ? TICK_US : 1000000 + TICK_US;
	long age_us = (now.tv_sec - st.st_ctim.tv_sec) * 1000000 +
		      (now.tv_nsec - st.st_ctim.tv_nsec) / 1000;
	if (labs(age_us) < tick_us)
		usleep((useconds_t)(tick_us - age_us));
	return SQLITE_OK;
}

static int lock_index(sqlite3_file *file, int offset, int count, int flags)
{
	struct state *state = state_of(file);
	bool sharing = flags == (SQLITE_SHM_LOCK | SQLITE_SHM_SHARED);

	/*
	 * SQLite shares this lock only to decide that a half-written index is beyond its repair.
	 * The writer that has the index open is about to finish it, so have SQLite try again.
	 */
	if (sharing && offset == WRITE_LOCK)
		return SQLITE_BUSY;
	if ((flags & SQLITE_SHM_UNLOCK) && (state->owed & 1U << offset)) {
		state->owed &= ~(1U << offset);
		state->overtaken = false;
		return SQLITE_OK;
	}
	if (sharing && offset >= FIRST_READ_LOCK && !find_index(file)) {
		int r = note_change_time(state);
		if (r != SQLITE_OK)
			return r;
		if (!find_index(file)) {
			state->owed |= 1U << offset;
			return SQLITE_OK;
		}
	}
	/* With no index to lock, the answer is the one that SQLite would get from an unused one. */
	if (!state->has_index)
		return SQLITE_OK;
	return state->system->xShmLock(file, offset, count, flags);
}

/* Says whether what was just read belongs to the transaction's snapshot. */
static bool settle_locks(sqlite3_file *file)
{
	struct state *state = state_of(file);
	struct stat st;

	if (!state->owed || !find_index(file))
		return true;
	unsigned taken = 0;
	for (int i = FIRST_READ_LOCK; i < SQLITE_SHM_NLOCK && state->has_index; i++)
		if ((state->owed & 1U << i) &&
		    !state->system->xShmLock(file, i, 1, SQLITE_SHM_LOCK | SQLITE_SHM_SHARED))
			taken |= 1U << i;
	bool unchanged = stat(state->name, &st) == 0 &&
			 st.st_ctim.tv_sec == state->changed.tv_sec &&
			 st.st_ctim.tv_nsec == state->changed.tv_nsec;
	/* If it has changed the locks stay owed, so that every later read fails too. */
	for (int i = FIRST_READ_LOCK; i < SQLITE_SHM_NLOCK && !unchanged; i++)
		if (taken & 1U << i)
			state->system->xShmLock(file, i, 1, SQLITE_SHM_UNLOCK | SQLITE_SHM_SHARED);
	if (unchanged)
		state->owed &= ~taken;
	return unchanged;
}

static int read_checked(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
	struct state *state = state_of(file);
	int r = state->system->xRead(file, data, size, offset);

	if (settle_locks(state->database))
		return r;
	if (!state_of(state->database)->overtaken && !wal_quiet)
		(void)fprintf(
			stderr,
			"another program rewrote %s in the middle of this read; run it again\n",
			state_of(state->database)->name);
	state_of(state->database)->overtaken = true;
	return SQLITE_IOERR_READ;
}

/* Puts our methods over those of a file that the system VFS has opened. */
static void adopt(sqlite3_file *file)
{
	struct state *state = state_of(file);

	state->system = file->pMethods;
	state->methods = *file->pMethods;
	state->methods.iVersion = MIN(state->methods.iVersion, 2); /* no reads by mmap */
	state->methods.xRead = read_checked;
	if (file == state->database && state->methods.xShmMap) {
		state->methods.xShmMap = map_index;
		state->methods.xShmLock = lock_index;
		state->methods.xShmUnmap = unmap_index;
	}
	file->pMethods = &state->methods;
}

/* Becomes the real -wal if that has appeared. SQLITE_NOTFOUND if it has not. */
static int find_log(sqlite3_file *file)
{
	struct state *state = state_of(file);
	const sqlite3_io_methods *missing = file->pMethods;

	if (is_missing(state->name, ""))
		return SQLITE_NOTFOUND;
	int r = system_vfs->xOpen(system_vfs, state->name, file, state->flags, NULL);
	if (r == SQLITE_OK)
		adopt(file);
	else
		file->pMethods = missing;
	return r;
}

static int missing_size(sqlite3_file *file, sqlite3_int64 *size)
{
	int r = find_log(file);

	*size = 0;
	if (r == SQLITE_OK)
		return file->pMethods->xFileSize(file, size);
	return r == SQLITE_NOTFOUND ? SQLITE_OK : r;
}

static int missing_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
	int r = find_log(file);

	if (r == SQLITE_OK)
		return file->pMethods->xRead(file, data, size, offset);
	memset(data, 0, (size_t)size);
	return r == SQLITE_NOTFOUND ? SQLITE_IOERR_SHORT_READ : r;
}

static int missing_control(sqlite3_file *file UNUSED, int operation UNUSED, void *argument UNUSED)
{
	return SQLITE_NOTFOUND;
}

static int missing_nothing(sqlite3_file *file UNUSED)
{
	return 0;
}

/* SQLite never writes, syncs or locks a log that was opened read-only. */
static const sqlite3_io_methods missing_log = {
	.iVersion = 1,
	.xClose = missing_nothing,
	.xRead = missing_read,
	.xFileSize = missing_size,
	.xFileControl = missing_control,
	.xDeviceCharacteristics = missing_nothing,
};

static int open_file(sqlite3_vfs *self UNUSED, const char *name, sqlite3_file *file, int flags,
		     int *opened)
{
	struct state *state = state_of(file);

	*state = (struct state){ .name = name, .flags = flags, .database = file };
	if (flags & SQLITE_OPEN_WAL)
		state->database = sqlite3_database_file_object(name);
	if ((flags & SQLITE_OPEN_WAL) && state->database->pMethods->xRead == read_checked) {
		state->flags = SQLITE_OPEN_WAL | SQLITE_OPEN_READONLY;
		if (opened)
			*opened = state->flags;
		file->pMethods = &missing_log;
		return SQLITE_OK;
	}
	int r = system_vfs->xOpen(system_vfs, name, file, flags, opened);
	if (r == SQLITE_OK && name && (flags & SQLITE_OPEN_MAIN_DB) && access(name, W_OK) < 0)
		adopt(file);
	return r;
}

void wal_register(void)
{
	if (!system_vfs) {
		system_vfs = must(sqlite3_vfs_find(NULL));
		vfs = *system_vfs;
		vfs.zName = "snip";
		vfs.szOsFile += (int)sizeof(struct state);
		vfs.xOpen = open_file;
	}
	/* Each time, since a shell that restarts the library makes the system's the default again.
	 */
	sqlite3_vfs_register(&vfs, true);
}
