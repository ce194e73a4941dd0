/* The second wall of a pure run. Runs confined, before any code has been read. */
#pragma once

/* Loads the filter in /snip/wall on all of this process's threads, or exits with a message. */
void wall_raise(void);
