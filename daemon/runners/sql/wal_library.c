/* snip-wal.so: loading it gives any program that uses libsqlite3 the VFS of wal.c. */
#include "runners/sql/wal.h"

__attribute__((constructor)) static void on_load(void)
{
	wal_register();
}
