/* The run's allowance of connections and bytes, and the record of what it did with them. */
#pragma once

#include "proxy/rules.h"

/* Maps the page that the monitor shares, and loads the rules in it. */
int tally_open(int page_fd);

void tally_reached(const struct host *host);
void tally_refused(const struct host *host);

/* Counts one connection. False, with the limit noted, if none is left. */
bool tally_take_connection(void);

/* How many of `wanted` bytes may pass. */
size_t tally_bytes_left(size_t wanted);
void tally_add_bytes(size_t sent, size_t received);
void tally_out_of_bytes(void);
