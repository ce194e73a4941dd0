/* What `status` counts: results, refusals, denials and times, since the daemon started. */
#pragma once

#include "wire/front.h"

void counters_add_run(const struct verdict *verdict);
void counters_add_refusal(enum refusal_code code);
void counters_add_facts(struct buffer *facts, bool with_hosts);
