/* snip-wal.so: loading it gives any program that uses libsqlite3 the VFS of wal.c. */
#include "runners/sql/wal.h"

#include <sqlite3.h>

__attribute__((constructor)) static void on_load(void)
{
	wal_register();
}

/* So that SQLite can load it too, as an extension. */
int sqlite3_extension_init(void);

int sqlite3_extension_init(void)
{
	return SQLITE_OK_LOAD_PERMANENTLY;
}
