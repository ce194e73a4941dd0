#include "wire/cause.h"

const char *const refusal_names[REFUSAL_CODES] = {
	"bad_request", "too_large", "unknown_language", "unavailable",
	"forbidden",   "busy",      "internal",
};

void cause_set(struct cause *why, enum cause_type type, const char *const *details, size_t count)
{
	/* It leaves the process whole, so nothing of the stack may stay in it. */
	memset(why, 0, sizeof(*why));
	why->type = type;
	for (size_t i = 0; i < MIN(count, COUNT(why->details)); i++)
		printable(FORMAT(why->details[i], "%s", details[i] ?: ""));
}

enum refusal_code cause_code(const struct cause *why)
{
#define CAUSE_CODE(name, code) code,
	static const enum refusal_code codes[CAUSE_TYPES] = { CAUSES(CAUSE_CODE) };

	return codes[why->type];
}

#define CAUSE_NAME(name, code) #name,
const char *cause_name(const struct cause *why)
{
	static const char *const names[CAUSE_TYPES] = { CAUSES(CAUSE_NAME) };

	return names[why->type];
}
