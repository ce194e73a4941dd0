#include "front/refusal.h"

#include <stdarg.h>

void refusal_set(struct refusal *refusal, enum refusal_code code, const char *pattern, ...)
{
	va_list args;

	refusal->code = code;
	va_start(args, pattern);
	(void)vsnprintf(refusal->message, sizeof(refusal->message), pattern, args);
	va_end(args);
	printable(refusal->message);
}
