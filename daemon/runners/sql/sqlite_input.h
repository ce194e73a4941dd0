/*
 * Watches the lines that the sqlite3 shell reads. It runs a dot command's queries just as it runs
 * the snippet's, so only the latest line shows whose a query is. Runs confined.
 */
#pragma once

enum query_origin {
	FROM_SNIPPET,
	FROM_COMMAND,
	FROM_LISTING, /* `.tables` or `.indexes`, while the shell's output is stdout */
};

/* Call this before the shell starts on a snippet. */
void sqlite_input_reset(void);

/* Who wrote the text that the shell is now preparing. */
enum query_origin sqlite_input_origin(const char *sql);
