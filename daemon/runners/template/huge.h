/* Huge pages, on a machine whose small ones have 4 KiB. */
#pragma once

#include <sys/mman.h>

#include "base/util.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

#define PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

static inline size_t to_boundary(const void *address)
{
	return -(uintptr_t)address % HUGE_PAGE;
}
