/* The body of a request in SandboxFusion's API. Like the original, we ignore unknown fields. */
#pragma once

#include "http/exchange.h"

#define BAD_BODY HTTP_UNPROCESSABLE

enum body_field {
	LANGUAGE,
	CODE,
	STDIN,
	RUN_TIMEOUT,
	COMPILE_TIMEOUT,
	CELLS,
	KERNEL,
	CELL_TIMEOUT,
	TOTAL_TIMEOUT,
	MEMORY_LIMIT,
	FILES,
	FETCH_FILES,
	FIELD_COUNT
};

/* A field that is null is absent. */
struct body {
	struct json values[FIELD_COUNT];
};

struct body body_of(const struct exchange *exchange);

/* Each of these returns false once it has refused the request. */
bool body_requires(struct exchange *exchange, const struct body *body, enum body_field field);
bool body_allows(struct exchange *exchange, const struct body *body, enum body_field field);

/* Appends the bytes of a field that must be a string. */
bool body_text(struct exchange *exchange, const struct body *body, enum body_field field,
	       struct buffer *text);

/* Adds the limit that a field asks for, if it does, lowered to the ceiling of `language` in `info`.
 */
bool body_add_limit(struct exchange *exchange, struct buffer *request, const struct body *body,
		    enum body_field field, struct json language);
