/*
 * What a sandbox prints and sends back: frames, and the reports of the runner and of snip-draft.
 * Whatever they hold, the reply is well-formed, and there is one. The first byte picks the kind of
 * run.
 */
#include "../front.h"

#include "base/json_write.h"

enum {
	STREAMED = 1,
	WALLED = 2,
	CAPPED = 4,
	/* The rest is the content of one frame, whose type the upper bits give. */
	FRAMED = 8,
};

/* The seeds depend on this order. */
static const enum frame_type types[] = { FRAME_FILE,  FRAME_PATCH,  FRAME_EARLIER, FRAME_END,
					 FRAME_IMAGE, FRAME_REPORT, FRAME_GO };

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	auto_buffer struct buffer request = { 0 }, frames = { 0 };
	auto_close int replies = file_of("", 0);

	if (size-- == 0)
		return 0;
	unsigned char kind = (unsigned char)*data++;
	uint64_t cap = kind & CAPPED ? 40 : MIB;
	struct terms terms = { .max_output = cap,
			       .max_stream = cap,
			       .max_value = cap,
			       .max_output_lines = kind & WALLED ? 3 : 0,
			       .wall = kind & WALLED };

	buffer_puts(&request, "{\"id\":1,\"language\":\"x\",\"code\":\"\",\"format\":\"json\"");
	json_add_raw(&request, "fetch", "[\"*\"]");
	json_add_text(&request, "workspace", "/w");
	json_add_bool(&request, "patch", true);
	json_add_bool(&request, "stream", kind & STREAMED);
	buffer_puts(&request, "}");
	if (kind & FRAMED) {
		frame_add(&frames, types[(kind >> 4) % COUNT(types)], "name", data, size);
		frame_add(&frames, FRAME_END, "", &(struct left_out){ 0 }, sizeof(struct left_out));
	} else {
		buffer_add(&frames, data, size);
	}

	struct connection *connection = front_connect(request.data, request.size, replies);
	front_run(TAILQ_FIRST(&connection->calls), &terms, frames.data, frames.size);
	buffer_free(&request);
	buffer_free(&frames);
	front_disconnect(connection);
	size_t count = count_replies(replies);
	assert(kind & STREAMED ? count >= 1 : count == 1);
	return 0;
}
