#include "lib/limits.h"

static int parse_mib(const char *text, uint64_t *mib)
{
	uint64_t bytes;

	TRY(parse_size(text, &bytes));
	if (bytes % MIB)
		return -EINVAL;
	*mib = bytes / MIB;
	return 0;
}

static struct quantity mib_text(uint64_t mib)
{
	return size_text(mib * MIB);
}

static const struct unit in_ms = { "TIME", "a time above zero, with its unit, such as 5s or 500ms",
				   parse_duration, duration_text };
static const struct unit in_mib = { "SIZE", "whole MiB, with the unit, such as 256M or 1G",
				    parse_mib, mib_text };

const struct limit limit_table[] = {
	{ "timeout_ms", "timeout", "the limit on wall time, such as 30s", &in_ms, "timeout", "time",
	  "max_timeout_ms" },
	{ "cpu_limit_ms", "cpu-limit", "the limit on CPU time, such as 500ms", &in_ms, "cpu_limit",
	  "CPU time", NULL },
	{ "memory_mb", "memory", "the limit on memory, such as 1G", &in_mib, "memory", "memory",
	  "max_memory_mb" },
	{ "compile_timeout_ms", "compile-timeout", "the limit on a compiler's time, such as 1min",
	  &in_ms, "compile_timeout", "compiling time", "max_compile_timeout_ms" },
};

const size_t limit_count = COUNT(limit_table);
_Static_assert(COUNT(limit_table) <= MAX_LIMITS, "raise MAX_LIMITS");
