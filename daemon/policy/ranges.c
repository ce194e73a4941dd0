#include "policy/ranges.h"

#include <linux/seccomp.h>
#include <seccomp.h>

#define LOAD(field)                                                                                \
	(struct sock_filter)                                                                       \
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

/* Range N ends just before edge N. The odd ones are allowed. */
struct search {
	uint32_t edges[MOST_EDGES];
	size_t count, next, allow;
	struct sock_filter *steps;
};

/* Finds a call's range among `low` to `high`, by halves. Returns the step that it starts at. */
static size_t add_search(struct search *search, size_t low,
			 size_t high) /* NOLINT(misc-no-recursion) */
{
	if (low == high)
		return search->allow + (low % 2 == 0);

	size_t at = search->next++, middle = (low + high) / 2;
	size_t below = add_search(search, low, middle),
	       above = add_search(search, middle + 1, high);
	search->steps[at] =
		(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, search->edges[middle],
					     (uint8_t)(above - at - 1), (uint8_t)(below - at - 1));
	return at;
}

size_t ranges_compile(bool calls[MAX_CALL_NUMBER], struct sock_filter steps[MOST_RANGE_STEPS])
{
	struct search search = { .next = 3, .steps = steps };

	for (uint32_t number = 0; number <= MAX_CALL_NUMBER && search.count < MOST_EDGES;
	     number++) {
		bool allowed = number < MAX_CALL_NUMBER && calls[number];

		if (allowed != search.count % 2)
			search.edges[search.count++] = number;
		if (allowed)
			calls[number] = false;
	}
	if (search.count == 0)
		return 0;
	search.allow = search.next + search.count;
	steps[0] = LOAD(arch);
	steps[1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, seccomp_arch_native(), 0,
						(uint8_t)(search.allow - 1));
	steps[2] = LOAD(nr);
	add_search(&search, 0, search.count);
	steps[search.allow] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	return search.allow + 1;
}
