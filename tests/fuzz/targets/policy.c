/* A drop-in file. It is refused with an error, or gives a policy in which every number is in range.
 */
#include "../fuzz.h"

#include <sys/stat.h>

#include "policy/warn.h"

#define DIR "build/fuzz/policy.d"

static bool reads_cleanly(void)
{
	struct policy *alone = policy_ref(must(calloc(1, sizeof(*alone))));

	policy_read(alone, &(struct policy_source){ DIR, (const char *[]){ NULL } });
	bool clean = alone->errors == 0;
	policy_unref(alone);
	return clean;
}

static void check_warning(const char *line)
{
	assert(starts_with(line, DIR) && !strchr(line, '\n'));
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	const struct policy_source source = { "policy", (const char *[]){ DIR, NULL } };
	char error[POLICY_ERROR_SIZE];

	mkdir(DIR, 0755);
	auto_close int file = open(DIR "/50-input.conf", O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	bool written = write_all(file, data, size) == 0 && ftruncate(file, (off_t)size) == 0;
	assert(written);
	/* Loading it over the shipped files compiles their filters, which is slow. */
	struct policy *policy = reads_cleanly() ? policy_load(&source, error) : NULL;
	if (policy)
		policy_warn(policy, check_warning);
	for (const struct profile *each = policy ? policy->profiles : NULL; each;
	     each = each->next) {
		assert(each->filter->program.len > 0);
		for (size_t key = 0; key < KEY_COUNT; key++)
			assert(policy_keys[key].type > THOUSANDTHS || !each->values[key].rule ||
			       (each->values[key].number >= policy_keys[key].least &&
				each->values[key].number <= policy_keys[key].most));
	}
	policy_unref(policy);
	return 0;
}
