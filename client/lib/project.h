/* What --project, --workspace, --mount and --cwd come to. See snipd-projects(7). */
#pragma once

#include "lib/options.h"

/* The strings are absolute paths, but for `cwd`, and last as long as the process. */
struct project {
	const char *workspace, *cwd; /* each may be NULL */
	struct words mounts;
	struct words programs;   /* the directories that come first on the run's PATH */
	const char *environment; /* NAME=PREFIX, of the Python environment that is active */
	const char *cargo_home;  /* if its crates are among the mounts */
};

/* Says on stderr what --project shares, and what it does not. Dies on a wrong flag. */
const struct project *project_find(const struct options *options);

/* Adds `workspace`, `cwd` and `mounts` to an open request. */
void project_add_fields(struct buffer *request, const struct project *project);

/* Appends the NAME=VALUE that its toolchains need. If it has any, this asks the daemon. */
void project_variables(const struct project *project, const char *language, const char *tier,
		       struct words *variables);
