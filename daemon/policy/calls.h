/* The names of system calls, which must not depend on the age of the host's libseccomp. */
#pragma once

#include <stdbool.h>

/* Negative if this architecture has no such call, and __NR_SCMP_ERROR if none has. */
int calls_number(const char *name);

/* A new string, or NULL. */
char *calls_name(int number);

/* True for the calls of Linux 6.1, against which the shipped lists were drawn up. */
bool calls_is_reviewed(int number);
