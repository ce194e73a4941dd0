/* Lets SQLite read a database in WAL mode from a read-only directory. */
#pragma once

/* Makes this the default VFS. Calling it again does nothing. */
void wal_register(void);
