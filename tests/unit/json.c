/* The strict reader and the writer, on what cJSON alone gets wrong. */
#include <setjmp.h>
#include <stdarg.h>

#include "base/json_read.h"
#include "base/json_write.h"

#include <cmocka.h>

static struct json parsed(const char *text)
{
	struct json value;

	assert_int_equal(json_parse(text, strlen(text), &value, NULL), 0);
	return value;
}

static void only_json_is_accepted(void **state UNUSED)
{
	static const char *const bad[] = { "",
					   " ",
					   "01",
					   "1.",
					   ".5",
					   "+1",
					   "1e",
					   "-",
					   "tru",
					   "nul",
					   "NaN",
					   "[1,]",
					   "[,1]",
					   "{\"a\"}",
					   "{\"a\":1,}",
					   "{a:1}",
					   "\"\\x\"",
					   "\"\\u12\"",
					   "\"\t\"",
					   "\"\xc0\x80\"",
					   "\"\xed\xa0\x80\"",
					   "1 2",
					   "[",
					   "\"" };
	struct json value;

	for (size_t i = 0; i < COUNT(bad); i++)
		assert_int_equal(json_parse(bad[i], strlen(bad[i]), &value, NULL), -EINVAL);
	assert_int_equal(parsed(" {\"a\" : [-0.5E+3, null, true, {}, []]}\r\n").size, 37);
}

static void values_keep_their_text(void **state UNUSED)
{
	struct json object = parsed("{\"A\":1,\"a\\u0000\":2,\"\\u0061\":5000000000000001}");
	int64_t number;

	assert_memory_equal(json_get(object, "a").text, "5000000000000001", 16);
	assert_null(json_get(object, "b").text);
	assert_int_equal(json_integer(parsed("9223372036854775807"), &number), 0);
	assert_true(number == INT64_MAX);
	assert_int_equal(json_integer(parsed("9223372036854775808"), &number), -ERANGE);
	assert_int_equal(json_integer(parsed("1.5"), &number), -EINVAL);
}

static void strings_survive_a_round_trip(void **state UNUSED)
{
	static const char text[] = "\0a\\u0000\"\n\x7f\x01\0\xf0\x9f\x99\x82\\";
	auto_buffer struct buffer written = { 0 }, back = { 0 };

	json_put_string(&written, text, sizeof(text));
	assert_int_equal(json_string(parsed(written.data), &back), 0);
	assert_int_equal(back.size, sizeof(text));
	assert_memory_equal(back.data, text, sizeof(text));
	assert_int_equal(json_string(parsed("\"\\ud83d\""), &back), -EILSEQ);
}

static void bytes_survive_base64(void **state UNUSED)
{
	for (size_t size = 0; size < 8; size++) {
		auto_buffer struct buffer written = { 0 }, back = { 0 };

		json_put_base64(&written, "\xff\0\xfe\1\2\3\4", size);
		assert_int_equal(json_base64(parsed(written.data), &back), 0);
		assert_int_equal(back.size, size);
		assert_memory_equal(back.data, "\xff\0\xfe\1\2\3\4", size);
		assert_int_equal(json_base64(parsed("\"YQ==\\u0000x\""), &back), -EILSEQ);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_json_is_accepted),
		cmocka_unit_test(values_keep_their_text),
		cmocka_unit_test(strings_survive_a_round_trip),
		cmocka_unit_test(bytes_survive_base64),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
