/*
 * The start of a filter, which lets the calls that need no condition through by their ranges.
 * libseccomp would test for each, and the kernel compiles a filter anew for every run.
 */
#pragma once

#include <linux/filter.h>

#include "base/util.h"
#include "wire/sizes.h"

/* A jump can pass over no more than 255 steps. */
#define MOST_EDGES 250
#define MOST_RANGE_STEPS (MOST_EDGES + 4)

/*
 * Returns the number of steps, and takes the calls that they allow out of `calls`: all of them,
 * unless there are too many ranges. Any other call, or architecture, goes on past the last step.
 */
size_t ranges_compile(bool calls[MAX_CALL_NUMBER], struct sock_filter steps[MOST_RANGE_STEPS]);
