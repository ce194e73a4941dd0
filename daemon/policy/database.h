/* What policy says of a database: where it is, and which language it selects. */
#pragma once

#include "policy/policy.h"

struct database_use {
	const char *path; /* on the host */
	bool is_socket;
	const char *name, *role; /* what the run is told; no role for a file */
};

struct database_use database_use(const struct section *database, bool writable);

/*
 * The language that opens a database: one from policy, or else a file, by its ending. NULL if
 * `language` may decide for itself.
 */
const struct section *database_language(const struct policy *policy, const struct section *language,
					const struct section *database, const char *file);
