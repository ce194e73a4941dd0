/* Output caps, at every alignment of characters and chunks. */
#include <setjmp.h>
#include <stdarg.h>
#include <unistr.h>

#include "front/output.h"

#include <cmocka.h>

static struct output capture(const struct terms *terms, const struct buffer *text, size_t chunk)
{
	struct output output = { 0 };

	for (size_t at = 0; at < text->size; at += chunk)
		output_add(&output, terms, false, text->data + at, MIN(chunk, text->size - at));
	output_finish(&output, terms, false);
	return output;
}

static void a_cut_falls_between_characters_and_is_accounted_for(void **state UNUSED)
{
	auto_buffer struct buffer text = { 0 };

	for (int i = 0; i < 30; i++)
		buffer_puts(&text, "a\u00e9\u6771\U0001F642");
	for (uint64_t cap = 80; cap <= text.size + 1; cap++) {
		struct output output =
			capture(&(struct terms){ .max_output = cap }, &text, cap % 7 + 1);
		const char *marker = strstr(output.head.data, "\n[... ");

		assert_null(u8_check((const uint8_t *)output.head.data, output.head.size));
		assert_true(output.head.size <= cap);
		assert_int_equal(output.cuts, cap < text.size ? CUT_OUTPUT : 0);
		if (marker) {
			const char *tail = strstr(marker, "]\n") + 2;
			size_t head = (size_t)(marker - output.head.data);

			assert_int_equal(head + strtoul(marker + 6, NULL, 10) + strlen(tail),
					 text.size);
			assert_string_equal(tail, text.data + text.size - strlen(tail));
		} else {
			assert_string_equal(output.head.data, text.data);
		}
		output_free(&output);
	}
}

static void behind_a_wall_only_the_head_is_kept(void **state UNUSED)
{
	static const struct {
		uint64_t bytes, lines;
		const char *kept;
		uint32_t cuts;
	} cases[] = {
		{ 7, 3, "a\n\u00e9\nb\n", 0 },
		{ 7, 2, "a\n\u00e9\n", CUT_LINES },
		{ 3, 3, "a\n", CUT_OUTPUT },
	};
	auto_buffer struct buffer text = { 0 };

	buffer_puts(&text, cases[0].kept);
	for (size_t i = 0; i < COUNT(cases) * 7; i++) {
		struct terms terms = { .wall = true,
				       .max_output = cases[i / 7].bytes,
				       .max_output_lines = cases[i / 7].lines };
		struct output output = capture(&terms, &text, i % 7 + 1);

		assert_string_equal(output.head.data, cases[i / 7].kept);
		assert_int_equal(output.cuts, cases[i / 7].cuts);
		assert_int_equal(output.total, text.size);
		output_free(&output);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_falls_between_characters_and_is_accounted_for),
		cmocka_unit_test(behind_a_wall_only_the_head_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
