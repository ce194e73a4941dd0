/* The front has a sentence for every cause that the monitor may send. */
#include <setjmp.h>
#include <stdarg.h>

#include "front/wording.h"

#include <cmocka.h>

static void every_cause_has_a_whole_sentence(void **state UNUSED)
{
	for (enum cause_type type = CAUSE_NONE + 1; type < CAUSE_TYPES; type++) {
		struct refusal why;
		struct cause cause;

		because(&cause, type, "1", "2", "3", "4", "5");
		wording_of_refusal(&cause, &why);
		assert_true(strlen(why.message) > 8);
		assert_null(strpbrk(why.message, "{}"));
	}
}

static void a_detail_stays_text(void **state UNUSED)
{
	struct refusal why;
	struct cause cause;

	because(&cause, CAUSE_NO_FORMAT, "{2}", "%s\n\033[2J", NULL);
	wording_of_refusal(&cause, &why);
	assert_string_equal(why.message, "{2} has no format '%s??[2J'; it has: none");
}

static void a_row_that_is_cut_is_not_read(void **state UNUSED)
{
	auto_buffer struct buffer all = { 0 };
	struct row row;

	row_add(&all, 7, "one", NULL, DECIMAL(3));
	for (size_t size = 0; size < all.size; size++)
		assert_false(row_next(&(struct rows){ all.data, size }, &row));
	assert_true(row_next(&(struct rows){ all.data, all.size }, &row));
	assert_true(row.type == 7 && row_number(&row, 2) == 3 && !*row.text[1] && !*row.text[3]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_cause_has_a_whole_sentence),
		cmocka_unit_test(a_detail_stays_text),
		cmocka_unit_test(a_row_that_is_cut_is_not_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
