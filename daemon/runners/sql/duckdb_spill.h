/* Puts what DuckDB spills on a disk, if the run may write to one. Scratch space is memory. */
#pragma once

#include <stdint.h>

#define DUCK_SPILL_DIR "/tmp/duckdb"

/* Looks beside `database`, which may be NULL, and in the workspace. Gives the free bytes, or 0. */
uint64_t duck_spill_find_disk(const char *database);
