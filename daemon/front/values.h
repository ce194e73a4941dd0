/* Decodes the value of one field of a request, by the field's type. */
#pragma once

#include "front/request.h"

/* Does nothing for a field that is FIELD_DERIVED. */
int values_parse(const struct field *field, struct json value, struct request *request,
		 struct refusal *why);
