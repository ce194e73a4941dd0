/* Conveniences for libc's balanced trees. */
#pragma once

#include <search.h>
#include <stdint.h>

/* For items whose first member is a uint64_t. A pointer to a bare number serves as a key. */
static inline int compare_numbers(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

/* The item itself, or NULL. */
static inline void *tree_find(const void *key, void *const *tree,
			      int (*compare)(const void *, const void *))
{
	void **node = tfind(key, tree, compare);

	return node ? *node : NULL;
}
