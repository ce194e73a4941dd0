/* The start of a filter allows the calls that it was given, and no others. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "policy/filter.h"
#include "policy/ranges.h"

#define X32_BIT 0x40000000U

/* False if the call goes on past the last step. */
static bool allows(const struct sock_filter *steps, size_t count, uint32_t arch, uint32_t number)
{
	uint32_t loaded = 0;
	size_t at = 0;

	while (at < count) {
		struct sock_filter step = steps[at++];

		if (step.code == (BPF_RET | BPF_K)) {
			assert_int_equal(step.k, SECCOMP_RET_ALLOW);
			return true;
		}
		if (step.code == (BPF_LD | BPF_W | BPF_ABS))
			loaded = step.k == offsetof(struct seccomp_data, arch) ? arch : number;
		else if (step.code == (BPF_JMP | BPF_JEQ | BPF_K))
			at += loaded == step.k ? step.jt : step.jf;
		else if (step.code == (BPF_JMP | BPF_JGE | BPF_K))
			at += loaded >= step.k ? step.jt : step.jf;
		else
			fail();
	}
	assert_int_equal(at, count);
	return false;
}

/* Returns how many calls were left to libseccomp. */
static size_t check(const bool *given)
{
	struct sock_filter steps[MOST_RANGE_STEPS];
	uint32_t native = seccomp_arch_native();
	bool left[MAX_CALL_NUMBER];
	size_t left_count = 0;

	memcpy(left, given, sizeof(left));
	size_t count = ranges_compile(left, steps);
	for (uint32_t number = 0; number < MAX_CALL_NUMBER; number++) {
		assert_int_equal(allows(steps, count, native, number) + left[number],
				 given[number]);
		assert_false(allows(steps, count, native + 1, number));
		assert_false(allows(steps, count, native, number | X32_BIT));
		assert_false(allows(steps, count, native, number + MAX_CALL_NUMBER));
		assert_false(allows(steps, count, native, ~number));
		left_count += left[number];
	}
	return left_count;
}

static void no_call_one_call_or_all(void **state UNUSED)
{
	bool calls[MAX_CALL_NUMBER] = { 0 };

	assert_int_equal(check(calls), 0);
	for (size_t number = 0; number < MAX_CALL_NUMBER; number++) {
		calls[number] = true;
		assert_int_equal(check(calls), 0);
		calls[number] = false;
	}
	memset(calls, true, sizeof(calls));
	assert_int_equal(check(calls), 0);
}

static void ranges_past_the_longest_jump_are_left(void **state UNUSED)
{
	bool calls[MAX_CALL_NUMBER] = { 0 };

	for (size_t ranges = 1; ranges <= MAX_CALL_NUMBER / 2; ranges++) {
		calls[2 * ranges - 1] = true;
		assert_int_equal(check(calls), ranges - MIN(ranges, (size_t)MOST_EDGES / 2));
	}
}

static void ranges_of_any_length(void **state UNUSED)
{
	unsigned short seed[3] = { 1, 2, 3 };
	bool calls[MAX_CALL_NUMBER], allowed = false;

	for (long length = 2; length < 200; length++) {
		for (size_t number = 0; number < MAX_CALL_NUMBER; number++)
			calls[number] = allowed ^= nrand48(seed) % length == 0;
		check(calls);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_call_one_call_or_all),
		cmocka_unit_test(ranges_past_the_longest_jump_are_left),
		cmocka_unit_test(ranges_of_any_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
