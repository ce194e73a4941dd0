/* Our own names for the newer system calls, against those that libseccomp has. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "policy/calls.h"
#include "policy/filter.h"

static void every_name_agrees_with_libseccomp(void **state UNUSED)
{
	for (int number = 0; number < MAX_CALL_NUMBER; number++) {
		auto_free char *theirs = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
		auto_free char *ours = calls_name(number);

		if (theirs)
			assert_string_equal(ours, theirs);
		if (ours)
			assert_int_equal(calls_number(ours), number);
	}
}

static void a_new_call_is_not_reviewed_however_low_its_number(void **state UNUSED)
{
	assert_true(calls_is_reviewed(calls_number("rseq")));
	assert_true(calls_is_reviewed(calls_number("kexec_file_load")));
	assert_false(calls_is_reviewed(335)); /* uretprobe, on x86-64 */
	assert_false(calls_is_reviewed(calls_number("cachestat")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_name_agrees_with_libseccomp),
		cmocka_unit_test(a_new_call_is_not_reviewed_however_low_its_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
