/* Prometheus's text format, and the daemon's `status` in it. */
#pragma once

#include "base/json_read.h"

void prometheus_heading(struct buffer *out, const char *name, const char *type, const char *help);
void prometheus_status(struct buffer *out, struct json status);
