/* The floor, as root: a fresh sandbox for each turn of a bare loop, with no daemon or init. */
#pragma once

/*
 * Runs `loops` loops for `seconds`, and prints how many microseconds they took. Like fork, it
 * returns 0 in each sandbox, whose filter allows `calls`, a list of names with spaces between. In
 * the caller it ends the process, once its cgroups are gone.
 */
int floor_enter(int loops, double seconds, const char *calls);
