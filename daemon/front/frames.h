/* The frames that the front and init exchange. */
#pragma once

#include "base/buffer.h"
#include "wire/init.h"

void frame_add(struct buffer *out, enum frame_type type, const char *name, const void *data,
	       size_t size);

/* True of a plain relative path, or of a plain one in a place that a run can write. */
bool frame_name_is_usable(const char *name);

/* Steps through them; `*at` starts at 0. NULL at the end, or else the frame's name. */
const char *frame_next(const struct buffer *frames, size_t *at, struct frame *frame);
