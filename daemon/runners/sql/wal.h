/* Lets SQLite read a database in WAL mode from a read-only directory. */
#pragma once

#include <stdbool.h>

/* Set while a read that a checkpoint overtakes will be tried again, and needs no explaining. */
extern bool wal_quiet;

/* Makes this the default VFS. Calling it again does nothing. */
void wal_register(void);
