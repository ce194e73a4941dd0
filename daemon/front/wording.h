/* The sentences for what the monitor says in codes and numbers. */
#pragma once

#include "front/refusal.h"
#include "wire/front.h"

void wording_of_refusal(const struct cause *cause, struct refusal *why);

/* Adds why the run was ended, if it did not end by itself. */
void wording_of_verdict(const struct verdict *verdict, struct buffer *out);
