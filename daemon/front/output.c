#include "front/output.h"

#include <inttypes.h>
#include <unistr.h>

#define LONGEST_CHARACTER 4

static size_t within_lines(struct output *output, uint64_t most, const char *data, size_t size)
{
	const char *at = data, *end = data + size;

	while (at < end && output->lines < most) {
		const char *line_end = memchr(at, '\n', (size_t)(end - at));

		output->lines += line_end != NULL;
		at = line_end ? line_end + 1 : end;
	}
	return (size_t)(at - data);
}

static void add_to_head(struct output *output, const struct terms *terms, const char *data,
			size_t size)
{
	uint64_t cap = terms->wall ? terms->max_output : terms->max_stream;
	size_t kept = output->cuts ? 0 : MIN(size, cap - output->total);

	if (kept < size && !output->cuts)
		output->cuts = terms->wall ? CUT_OUTPUT : CUT_STREAM;
	if (terms->wall && terms->max_output_lines) {
		size_t allowed = within_lines(output, terms->max_output_lines, data, kept);

		output->cuts = allowed < kept ? CUT_LINES : output->cuts;
		kept = allowed;
	}
	if (kept) {
		buffer_add(&output->head, data, kept);
		output->mid_line = data[kept - 1] != '\n';
	}
}

void output_add(struct output *output, const struct terms *terms, bool stream, const char *data,
		size_t size)
{
	if (stream || terms->wall) {
		add_to_head(output, terms, data, size);
	} else {
		size_t half = terms->max_output / 2, rest = terms->max_output - half;
		size_t for_head = MIN(size, half - output->head.size);

		buffer_add(&output->head, data, for_head);
		buffer_add(&output->tail, data + for_head, size - for_head);
		if (output->tail.size > rest) {
			buffer_consume(&output->tail, output->tail.size - rest);
			output->cuts = CUT_OUTPUT;
		}
	}
	output->total += size;
}

size_t output_ready(const struct output *output)
{
	const uint8_t *bytes = (const uint8_t *)output->head.data;
	size_t size = output->head.size;
	ucs4_t character;

	for (size_t back = 1; back < LONGEST_CHARACTER && back <= size; back++)
		if (u8_mbtoucr(&character, bytes + size - back, back) == -2)
			return size - back;
	return size;
}

static void cut_head(struct output *output, size_t size)
{
	if (!output->head.size)
		return;
	output->head.size = MIN(size, output->head.size);
	output->head.size = output_ready(output);
	buffer_commit(&output->head, 0);
}

/* The marker comes out of the cap too. */
static void add_marker(struct output *output)
{
	static const char pattern[] = "\n[... %" PRIu64 " bytes cut ...]\n";
	size_t half = ((size_t)snprintf(NULL, 0, pattern, output->total) + 1) / 2;
	struct buffer *tail = &output->tail;

	cut_head(output, output->head.size - MIN(half, output->head.size));
	buffer_consume(tail, half);
	for (int i = 1; i < LONGEST_CHARACTER && tail->size && (*tail->data & 0xc0) == 0x80; i++)
		buffer_consume(tail, 1);
	buffer_printf(&output->head, pattern, output->total - output->head.size - tail->size);
}

void output_finish(struct output *output, const struct terms *terms, bool stream)
{
	if (output->cuts && terms->wall)
		cut_head(output, output->head.size);
	if (stream || terms->wall)
		return;
	if (output->cuts)
		add_marker(output);
	buffer_add(&output->head, output->tail.data, output->tail.size);
	buffer_free(&output->tail);
	output->mid_line = output->head.size && output->head.data[output->head.size - 1] != '\n';
}

void output_append_message(struct output *output, const char *message)
{
	buffer_printf(&output->head, "%ssnipd: %s\n", output->mid_line ? "\n" : "", message);
	output->mid_line = false;
}

void output_free(struct output *output)
{
	buffer_free(&output->head);
	buffer_free(&output->tail);
}
