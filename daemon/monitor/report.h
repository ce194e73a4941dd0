/* The answers to the requests that run nothing. They hold only what this caller may know. */
#pragma once

#include "monitor/caller.h"

void report_send(const struct connection *connection, const struct ask *ask);
