/* Linked into each C and C++ program: a run may be killed, and what it printed must outlive it. */
#include <stdio.h>
#include <stdlib.h>

/* 101 is before the program's own constructors, which may print. */
__attribute__((constructor(101))) static void unbuffer(void)
{
	if (!getenv("SNIP_BUFFERED"))
		(void)setvbuf(stdout, NULL, _IONBF, 0);
}
