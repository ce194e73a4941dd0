/* Starts git so that no hook, filter, monitor or helper of the project's runs. */
#pragma once

#include "runners/draft/draft.h"

struct git {
	pid_t pid;
	int input;
	FILE *output;
};

/* A git directory of our own, in which *.text is compared as text and *.data as binary. */
const char *git_own_directory(void);

/* Runs in `work_tree`. `args` ends with NULL. */
struct git git_start(const char *git_dir, const char *work_tree, const char *const *args);

/* Reads what is left, until `output` holds more than `most` bytes. */
void git_read(struct git *git, struct buffer *output, size_t most);

/* Returns the exit code, or -1. */
int git_finish(struct git *git);
