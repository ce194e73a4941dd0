/* Quantities, paths and fetch patterns. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/glob.h"
#include "base/units.h"

#include <cmocka.h>

static void quantities_are_exact(void **state UNUSED)
{
	uint64_t number;

	assert_int_equal(parse_duration("0.1s", &number), 0);
	assert_int_equal(number, 100);
	assert_int_equal(parse_size("1.5 gib", &number), 0);
	assert_string_equal(size_text(number).text, "1536 MiB");
	assert_int_equal(parse_duration("0.5ms", &number), -EINVAL);
	assert_int_equal(parse_duration("1.2.3s", &number), -EINVAL);
	assert_int_equal(parse_duration("5", &number), -EDOM);
	assert_int_equal(parse_size("17179869185G", &number), -ERANGE);
}

static void paths_are_compared_by_their_parts(void **state UNUSED)
{
	assert_true(path_within("/etc/a", "/etc") && path_within("/etc", "/etc"));
	assert_true(path_within("/etc", "/") && !path_within("/etcetera", "/etc"));
	assert_true(path_is_plain("a/.../.b"));
	assert_false(path_is_plain("a/..") || path_is_plain("/a") || path_is_plain("a/./b"));
}

static void a_double_star_spans_directories_but_not_hidden_ones(void **state UNUSED)
{
	assert_true(glob_matches("**/b/*.c", "b/x.c") && glob_matches("**/b/*.c", "b/a/b/x.c"));
	assert_true(glob_matches("a/**/**/z", "a/z") && glob_matches("\\*", "*"));
	assert_false(glob_matches("**/z", "a/.b/z") || glob_matches("a/**", "a"));
	assert_false(glob_matches("*", "a/b") || glob_matches("\\*", "a"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_are_exact),
		cmocka_unit_test(paths_are_compared_by_their_parts),
		cmocka_unit_test(a_double_star_spans_directories_but_not_hidden_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
