#include "front/frames.h"

void frame_add(struct buffer *out, enum frame_type type, const char *name, const void *data,
	       size_t size)
{
	buffer_add(out, &(struct frame){ type, (uint32_t)strlen(name), size },
		   sizeof(struct frame));
	buffer_puts(out, name);
	buffer_add(out, data, size);
}

bool frame_name_is_usable(const char *name)
{
	static const char *const places[] = { SCRATCH_PLACES };

	for (size_t i = 0; i < COUNT(places); i++)
		if (starts_with(name, places[i]) && name[strlen(places[i])] == '/')
			return path_is_plain(name + 1);
	return path_is_plain(name);
}

const char *frame_next(const struct buffer *frames, size_t *at, struct frame *frame)
{
	size_t left = frames->size - *at;

	if (left < sizeof(*frame))
		return NULL;
	memcpy(frame, frames->data + *at, sizeof(*frame));
	left -= sizeof(*frame);
	if (frame->name_size > left || frame->size > left - frame->name_size)
		return NULL;
	const char *name = frames->data + *at + sizeof(*frame);
	*at += sizeof(*frame) + frame->name_size + frame->size;
	return name;
}
