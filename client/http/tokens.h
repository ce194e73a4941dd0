/* The secrets that admit a client. None is ever written to a log or an answer. */
#pragma once

#include "base/util.h"

/* Reads one token a line. If it cannot, it says why and ends the program. */
void tokens_load(const char *path);

/* Its time does not depend on how much of a token was right. */
bool tokens_admit(const char *given, size_t size);
