/* What a caller is told when its request does not run. */
#pragma once

#include "wire/cause.h"

#define UNCOMPILED_CHECKER "the checker does not compile"

struct refusal {
	enum refusal_code code;
	char message[1536];
};

/* Fills in a refusal, and gives -EPERM. */
#define refuse(...)                                                                                \
	({                                                                                         \
		refusal_set(__VA_ARGS__);                                                          \
		-EPERM;                                                                            \
	})
void refusal_set(struct refusal *refusal, enum refusal_code code, const char *pattern, ...)
	printf_like(3);
