#include "host/ids.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#define LOCK_FILE "/run/snipd-ids.lock"

/* Above the ranges that systemd gives to containers, and that useradd gives as subordinate ids. */
#define FIRST_ID 0x70000000U
#define BLOCK_SIZE 16384U
#define BLOCKS 1024

static int lock_fd = -1;
static id_t first;
static uint16_t holders[BLOCK_SIZE];
static size_t cursor, leased;

/* The process's kind of lock, which no child inherits and so none can outlive. */
static bool set_lock(unsigned block, short type)
{
	return fcntl(lock_fd, F_SETLK,
		     &(struct flock){ .l_type = type, .l_start = block, .l_len = 1 }) == 0;
}

bool ids_seize_block(unsigned block)
{
	return block < BLOCKS && set_lock(block, F_WRLCK);
}

void ids_release_seized(void)
{
	for (unsigned block = 0; block < BLOCKS; block++)
		if (FIRST_ID + block * BLOCK_SIZE != first)
			set_lock(block, F_UNLCK);
}

int ids_open(void)
{
	if (lock_fd < 0)
		TRY_SYS(lock_fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
	/* A kubelet makes it readable by all, and a reader could lock every block. */
	TRY_SYS(fchmod(lock_fd, 0600));
	/* So that a new daemon does not start on ids whose processes are still dying. */
	TRY_SYS(getrandom(&cursor, sizeof(cursor), GRND_INSECURE));
	for (unsigned block = first ? (first - FIRST_ID) / BLOCK_SIZE + 1 : 0; block < BLOCKS;
	     block++) {
		if (ids_seize_block(block)) {
			first = FIRST_ID + block * BLOCK_SIZE;
			return (int)block;
		}
	}
	return -EUSERS;
}

int id_lease(id_t *id)
{
	if (leased == BLOCK_SIZE)
		return -EAGAIN;
	do
		cursor = (cursor + 1) % BLOCK_SIZE;
	while (holders[cursor]);
	leased++;
	*id = id_share(first + (id_t)cursor);
	return 0;
}

id_t id_share(id_t id)
{
	holders[id - first]++;
	return id;
}

void id_release(id_t id)
{
	if (id != NO_ID && --holders[id - first] == 0)
		leased--;
}

size_t ids_leased(void)
{
	return leased;
}
