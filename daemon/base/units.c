#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

/* Largest first. The first spelling is the one that is printed. */
struct unit {
	uint64_t scale;
	const char *names[6];
};

static const struct unit sizes[] = {
	{ MIB * KIB, { "GiB", "G", "GB" } },
	{ MIB, { "MiB", "M", "MB" } },
	{ KIB, { "KiB", "K", "KB" } },
	{ 1, { "bytes", "B", "byte" } },
	{ 0 },
};

static const struct unit durations[] = {
	{ 3600000, { "h", "hr", "hour", "hours" } },
	{ 60000, { "min", "m", "mins", "minute", "minutes" } },
	{ 1000, { "s", "sec", "secs", "second", "seconds" } },
	{ 1, { "ms", "msec", "millisecond", "milliseconds" } },
	{ 0 },
};

/* Exact decimal arithmetic: 0.1s is 100 ms, with no rounding on the way. */
static int scale_decimal(const char *text, size_t length, uint64_t scale, uint64_t *result)
{
	unsigned __int128 value = 0, divisor = 1;
	const char *point = memchr(text, '.', length);

	if (length == 0 || !isdigit((unsigned char)text[length - 1]))
		return -EINVAL;
	if (length > 20)
		return -ERANGE;
	for (const char *at = text; at < text + length; at++) {
		if (at == point)
			continue;
		if (!isdigit((unsigned char)*at))
			return -EINVAL;
		value = value * 10 + (unsigned)(*at - '0');
		divisor *= point && at > point ? 10 : 1;
	}
	if (value * scale % divisor)
		return -EINVAL;
	if (value * scale / divisor > (uint64_t)1 << 50)
		return -ERANGE;
	*result = (uint64_t)(value * scale / divisor);
	return 0;
}

static int parse_with(const struct unit *units, const char *text, uint64_t *result)
{
	size_t length = strspn(text, "0123456789.");
	const char *name = text + length + strspn(text + length, " \t");

	for (; units->scale; units++)
		for (const char *const *known = units->names; *known; known++)
			if (strcasecmp(name, *known) == 0)
				return scale_decimal(text, length, units->scale, result);
	return length && !*name ? -EDOM : -EINVAL;
}

int parse_size(const char *text, uint64_t *bytes)
{
	return parse_with(sizes, text, bytes);
}

int parse_duration(const char *text, uint64_t *ms)
{
	return parse_with(durations, text, ms);
}

int parse_number(const char *text, uint64_t scale, uint64_t *number)
{
	return scale_decimal(text, strlen(text), scale, number);
}

static struct quantity spell(const struct unit *unit, uint64_t value)
{
	struct quantity spelled;

	while (unit->scale > 1 && (value == 0 || value % unit->scale))
		unit++;
	FORMAT(spelled.text, "%" PRIu64 " %s", value / unit->scale, unit->names[0]);
	return spelled;
}

struct quantity size_text(uint64_t bytes)
{
	return spell(sizes, bytes);
}

struct quantity duration_text(uint64_t ms)
{
	return spell(durations, ms);
}
