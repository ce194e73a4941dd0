/* Counters since the gateway started, in Prometheus's text format. No label is a client's text. */
#pragma once

#include "base/buffer.h"

/* `took_us` is for the histogram, which holds only requests for a run; else 0. */
void metrics_count_answer(const char *route, unsigned status, uint64_t took_us);

/* A result's status, or a refusal's code. */
void metrics_count_outcome(const char *outcome);

void metrics_write(struct buffer *out);
