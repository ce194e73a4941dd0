/* snipctl's command line. One table of flags drives parsing and help for every command. */
#pragma once

#include "base/buffer.h"
#include "lib/limits.h"

struct words {
	const char **items;
	size_t count;
};

void words_add(struct words *words, const char *word);

/* Each is as it was typed, or NULL. */
struct options {
	const char *file, *folder; /* the operands */
	const char *lang, *code, *tier, *session, *checkpoint, *restore;
	const char *workspace, *project, *cwd, *patch;
	const char *stdin_file, *input, *database, *format, *out, *id, *jobs, *user;
	const char *compare, *tolerance, *checker, *checker_lang;
	const char *limits[MAX_LIMITS]; /* by row of `limit_table` */
	struct words env, files, fetch, mounts, args;
	bool json, no_stdin, no_stream, buffered, stop_on_failure, binary, apply, yes, help;
	bool recover, no_recover, background, all, prometheus;
};

struct command {
	const char *name, *summary;
	int (*run)(const struct options *options);
	const char *flags;    /* long names, with spaces between; `limits` is every limit's */
	const char *operands; /* as in the usage line; NAME, RUN and ARG go to `args` */
	const char *details;  /* the end of its help */
};

/* `argv[0]` is the command's name. Dies on what the command does not take. */
void options_parse(const struct command *command, int argc, char **argv, struct options *options);

void options_help(const struct command *command, struct buffer *out);
