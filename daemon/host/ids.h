/*
 * Leases of host ids, each used as both uid and gid. A daemon owns one block of them, which it
 * locks in a file that every snipd on the host shares. A cgroup is named after its lease.
 */
#pragma once

#include "wire/sizes.h"

/* Returns the number of the block. Called again, it moves on to a later one. */
int ids_open(void);

/* False if another daemon holds the block. Otherwise none can take it until the next call below. */
bool ids_seize_block(unsigned block);
void ids_release_seized(void);

/* -EAGAIN if all are out. */
int id_lease(id_t *id);

/* A lease ends when it has been released once more than it was shared. NO_ID is ignored. */
id_t id_share(id_t id);
void id_release(id_t id);

size_t ids_leased(void);
