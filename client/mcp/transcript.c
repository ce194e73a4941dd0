#include "mcp/transcript.h"

#include <inttypes.h>

#include "lib/advice.h"
#include "lib/reply.h"
#include "mcp/sessions.h"

#define ESCAPE '\033'
#define HEAD_BYTES (32 * MIB)
#define TAIL_BYTES MIB
#define KEPT_CALLS 50
#define KEPT_BYTES (128 * MIB)

const char *const part_names[PARTS] = { "stdout", "stderr", "value", "tables" };

/* The latest first. */
static TAILQ_HEAD(, transcript) kept = TAILQ_HEAD_INITIALIZER(kept);

static bool within(char byte, char first, char last)
{
	return byte >= first && byte <= last;
}

/* Where the sequence at `at` ends, by ECMA-48. A NUL follows the text. */
static const char *skip_escape(const char *at)
{
	at++;
	if (*at == '[') {
		while (within(*++at, ' ', '?'))
			;
		return at + within(*at, '@', '~');
	}
	if (*at && strchr("]PX^_", *at)) {
		const char *end = at + strcspn(at, "\a\033\n");

		/* One that is never ended must not swallow what follows. */
		return *end == '\a' ? end + 1 : starts_with(end, "\033\\") ? end + 2 : at + 1;
	}
	while (within(*at, ' ', '/'))
		at++;
	return at + within(*at, '0', '~');
}

static void shrink(struct buffer *text, size_t size)
{
	text->size = size;
	text->data[size] = '\0';
}

void transcript_strip_escapes(struct buffer *text)
{
	size_t size = 0;

	if (!text->size || !memchr(text->data, ESCAPE, text->size))
		return;
	for (const char *at = text->data; at < text->data + text->size;)
		if (*at == ESCAPE)
			at = skip_escape(at);
		else
			text->data[size++] = *at++;
	shrink(text, size);
}

struct transcript *transcript_new(void)
{
	return must(calloc(1, sizeof(struct transcript)));
}

static void add(struct printed *printed, const struct buffer *data)
{
	buffer_add(printed->text.size < HEAD_BYTES ? &printed->text : &printed->tail, data->data,
		   data->size);
	if (printed->tail.size <= TAIL_BYTES)
		return;
	printed->dropped += printed->tail.size - TAIL_BYTES;
	buffer_consume(&printed->tail, printed->tail.size - TAIL_BYTES);
}

void transcript_add_event(struct transcript *transcript, struct json event)
{
	auto_buffer struct buffer data = { 0 };
	bool errors = json_equals(json_get(event, "event"), "stderr");

	if (json_string(json_get(event, "data"), &data) < 0)
		json_base64(json_get(event, "data_base64"), &data);
	add(&transcript->parts[errors ? PART_STDERR : PART_STDOUT], &data);
}

static void complete(struct printed *printed, struct json rest)
{
	if (printed->dropped)
		buffer_printf(&printed->text, "\n[... %" PRIu64 " bytes were not kept ...]\n",
			      printed->dropped);
	buffer_add(&printed->text, printed->tail.data, printed->tail.size);
	buffer_free(&printed->tail);
	json_string(rest, &printed->text);
}

/* snipd's own last line is either told as advice, or may name a session. */
static void take_verdict(struct transcript *transcript, struct json result)
{
	struct buffer *errors = &transcript->parts[PART_STDERR].text;
	struct label message = reply_label(result, "message");
	auto_free char *line = format("snipd: %s\n", message.text);
	size_t size = strlen(line);

	if (errors->size < size || !same(errors->data + errors->size - size, line))
		return;
	transcript->lacks_verdict = advice_verdict_size(errors, result);
	shrink(errors, errors->size - size);
	if (!transcript->lacks_verdict)
		sessions_reword(errors, line);
}

static void forget_oldest(void)
{
	size_t count = 0, bytes = 0;

	FOR_EACH_SAFE(transcript, &kept, link) {
		for (size_t i = 0; i < PARTS; i++)
			bytes += transcript->parts[i].text.size;
		if (count++ == 0 || (count <= KEPT_CALLS && bytes <= KEPT_BYTES))
			continue;
		TAILQ_REMOVE(&kept, transcript, link);
		transcript_free(transcript);
	}
}

void transcript_keep(struct transcript *transcript, struct json result)
{
	transcript->run = reply_number(result, "run");
	for (size_t i = 0; i < PARTS; i++) {
		struct printed *printed = &transcript->parts[i];
		struct json part = json_get(result, part_names[i]);

		if (i <= PART_STDERR)
			complete(printed, part);
		else
			buffer_add(&printed->text, part.text, part.size);
		transcript_strip_escapes(&printed->text);
	}
	take_verdict(transcript, result);
	TAILQ_INSERT_HEAD(&kept, transcript, link);
	forget_oldest();
}

const struct transcript *transcript_find(uint64_t run)
{
	FOR_EACH_SAFE(transcript, &kept, link)
		if (!run || transcript->run == run)
			return transcript;
	return NULL;
}

void transcript_free(struct transcript *transcript)
{
	for (size_t i = 0; transcript && i < PARTS; i++) {
		buffer_free(&transcript->parts[i].text);
		buffer_free(&transcript->parts[i].tail);
	}
	free(transcript);
}

void transcripts_free(void)
{
	FOR_EACH_SAFE(transcript, &kept, link) {
		TAILQ_REMOVE(&kept, transcript, link);
		transcript_free(transcript);
	}
}
