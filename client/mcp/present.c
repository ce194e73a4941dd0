#include "mcp/present.h"

#include <inttypes.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "mcp/rpc.h"

/* Each part gets this much, so that a whole result stays within what hosts pass on uncut. */
#define PART_BYTES (12 * KIB)
#define PART_LINES 800
/* Hosts drop the connection on a message of 10 MiB. */
#define MAX_IMAGES 8
#define MAX_IMAGES_BYTES (6 * MIB)

#define CHANGES_SCHEMA                                                                             \
	"\"changes\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}},"                        \
	"\"more_changes\":{\"type\":\"integer\"},"

const char present_applied_schema[] =
	"{\"type\":\"object\",\"properties\":{" CHANGES_SCHEMA "\"error\":{\"type\":\"object\"}}}";

const char present_schema[] =
	"{\"type\":\"object\",\"properties\":{"
	"\"status\":{\"type\":\"string\"},"
	"\"exit_code\":{\"type\":\"integer\"},"
	"\"fault\":{\"type\":\"string\",\"description\":"
	"\"internal or overload: the outcome is not the code's own, so try again\"},"
	"\"session_state\":{\"type\":\"string\",\"description\":"
	"\"new, kept, rolled_back or lost\"},"
	"\"earlier\":{\"type\":\"object\",\"description\":"
	"\"What the session printed between calls\"},"
	"\"stdout\":{\"type\":\"string\"},"
	"\"stderr\":{\"type\":\"string\"},"
	"\"value\":{\"description\":\"What emit was given\"},"
	"\"tables\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}},"
	"\"truncated\":{\"type\":\"object\",\"description\":"
	"\"For each part that was cut, its whole size in bytes; for images, "
	"how many are missing\"},"
	"\"denials\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}," CHANGES_SCHEMA
	"\"draft\":{\"type\":\"string\"},"
	"\"advice\":{\"type\":\"string\"},"
	"\"duration_ms\":{\"type\":\"number\"},"
	"\"cpu_wait_ms\":{\"type\":\"number\"},"
	"\"error\":{\"type\":\"object\",\"description\":\"In place of the "
	"rest: why nothing ran\"}}}";

/* The fields of a result that go into the structure as they are. */
static const char *const plain_fields[] = {
	"status", "exit_code", "fault", "session_state", "duration_ms", "cpu_wait_ms", "denials",
};

struct view {
	struct json result, was_cut;
	struct buffer text, structure, truncated, images;
};

static void add_section(struct view *view, const char *name, const char *data, size_t size)
{
	if (size == 0)
		return;
	buffer_printf(&view->text, "\n<%s>\n", name);
	buffer_add(&view->text, data, size - (data[size - 1] == '\n'));
	buffer_printf(&view->text, "\n</%s>", name);
}

/* Notes a part that snipd cut, or that we have, and returns its whole size. */
static uint64_t note_cut(struct view *view, const char *name, size_t size, bool cut_here)
{
	uint64_t whole = reply_number(view->was_cut, name) ?: cut_here ? size : 0;

	if (whole)
		json_add_number(&view->truncated, name, whole);
	return whole;
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* The bytes of text to keep at its start, and at its end. */
static size_t head_size(const struct buffer *text)
{
	size_t size = 0;

	for (size_t lines = 0; size < MIN(text->size, PART_BYTES / 2) && lines < PART_LINES / 2;)
		lines += text->data[size++] == '\n';
	while (size < text->size && continues_character(text->data[size]))
		size++;
	return size;
}

static size_t tail_size(const struct buffer *text)
{
	size_t start = text->size;

	for (size_t lines = 0; start && text->size - start < PART_BYTES / 2; start--)
		if (text->data[start - 1] == '\n' && ++lines > PART_LINES / 2)
			break;
	while (start && continues_character(text->data[start]))
		start--;
	return text->size - start;
}

static void shorten(struct view *view, const char *name, struct buffer *text)
{
	size_t head = head_size(text), tail = tail_size(text);
	bool cut = head + tail < text->size;
	uint64_t whole = note_cut(view, name, text->size, cut);
	struct buffer kept = { 0 };

	if (!cut)
		return;
	buffer_add(&kept, text->data, head);
	buffer_printf(&kept, "\n[... cut here: there were %" PRIu64 " bytes in all ...]\n", whole);
	buffer_add(&kept, text->data + text->size - tail, tail);
	buffer_free(text);
	*text = kept;
}

static void add_stream(struct view *view, const char *name)
{
	auto_buffer struct buffer text = { 0 };

	json_string(json_get(view->result, name), &text);
	shorten(view, name, &text);
	add_section(view, name, text.data, text.size);
	json_key(&view->structure, name);
	json_put_string(&view->structure, text.data, text.size);
}

/* Both streams together get the room of one part. */
static void add_earlier(struct view *view)
{
	static const char *const streams[] = { "stdout", "stderr" };
	struct json earlier = json_get(view->result, "earlier");
	bool cut = json_is_true(json_get(earlier, "truncated"));

	if (!earlier.text)
		return;
	json_add_raw(&view->structure, "earlier", "{");
	for (size_t i = 0; i < COUNT(streams); i++) {
		auto_free char *name = format("earlier_%s", streams[i]);
		auto_buffer struct buffer text = { 0 };

		json_string(json_get(earlier, streams[i]), &text);

		size_t size = tail_size(&text);
		const char *tail = size ? text.data + text.size - size : "";

		cut |= size < text.size;
		add_section(view, name, tail, size);
		json_key(&view->structure, streams[i]);
		json_put_string(&view->structure, tail, size);
	}
	json_add_bool(&view->structure, "truncated", cut);
	buffer_puts(&view->structure, "}");
	if (cut)
		buffer_puts(&view->text, "\nThat is only the end of the earlier output.");
}

/* Part of a value is no value, so a long one is only in the text. */
static void add_value(struct view *view)
{
	struct json value = json_get(view->result, "value");
	auto_buffer struct buffer text = { 0 };

	if (!value.text)
		return;
	buffer_add(&text, value.text, value.size);
	if (head_size(&text) + tail_size(&text) >= text.size)
		rpc_add_json(&view->structure, "value", value);
	shorten(view, "value", &text);
	add_section(view, "value", text.data, text.size);
}

/* False once an item does not fit. */
static bool add_if_room(struct buffer *out, const char *lead, struct json item)
{
	if (out->size + item.size > PART_BYTES)
		return false;
	json_add_raw(out, NULL, lead);
	buffer_add(out, item.text, item.size);
	return true;
}

/* They are cut between rows. */
static void add_tables(struct view *view)
{
	struct json tables = json_get(view->result, "tables");
	auto_buffer struct buffer kept = { 0 };
	bool room = true;

	if (!tables.text)
		return;
	buffer_puts(&kept, "[");
	FOR_EACH_ITEM(table, tables) {
		room = room && add_if_room(&kept, "{\"columns\":", json_get(table, "columns"));
		if (!room)
			break;
		json_add_raw(&kept, "rows", "[");
		FOR_EACH_ITEM(row, json_get(table, "rows"))
			room = room && add_if_room(&kept, "", row);
		buffer_puts(&kept, "]}");
	}
	buffer_puts(&kept, "]");
	note_cut(view, "tables", tables.size, !room);
	add_section(view, "tables", kept.data, kept.size);
	json_add_raw(&view->structure, "tables", kept.data);
}

static void add_images(struct view *view)
{
	uint64_t count = 0, missing = reply_number(view->was_cut, "images");

	FOR_EACH_ITEM(image, json_get(view->result, "images")) {
		if (count == MAX_IMAGES || view->images.size + image.size > MAX_IMAGES_BYTES) {
			missing++;
			continue;
		}
		count++;
		buffer_puts(&view->images, ",{\"type\":\"image\"");
		rpc_add_json(&view->images, "mimeType", json_get(image, "mime_type"));
		rpc_add_json(&view->images, "data", json_get(image, "data"));
		buffer_puts(&view->images, "}");
	}
	if (missing)
		json_add_number(&view->truncated, "images", missing);
}

static void add_advice(struct view *view, const struct failed_run *run)
{
	auto_buffer struct buffer advice = { 0 };

	advice_append(&advice, run);
	add_section(view, "advice", advice.data, advice.size);
	if (advice.size)
		json_add_text(&view->structure, "advice", advice.data);
}

static void add_draft(struct view *view, struct draft *draft)
{
	auto_buffer struct buffer text = { 0 };

	draft_describe(draft, &text, &view->structure);
	add_section(view, "draft", text.data, text.size);
}

static void finish(struct buffer *out, struct view *view, bool failed)
{
	json_add_raw(out, "content", "[{\"type\":\"text\",\"text\":");
	json_put_string(out, view->text.data, view->text.size);
	buffer_puts(out, "}");
	buffer_add(out, view->images.data, view->images.size);
	buffer_puts(out, "]");
	json_add_raw(out, "structuredContent", "{");
	buffer_puts(out, view->structure.data);
	buffer_puts(out, "}");
	json_add_bool(out, "isError", failed);
	buffer_free(&view->text);
	buffer_free(&view->structure);
	buffer_free(&view->truncated);
	buffer_free(&view->images);
}

void present_result(struct buffer *out, const struct failed_run *run, struct draft *draft)
{
	struct view view = { .result = run->result, .was_cut = json_get(run->result, "truncated") };
	struct label status = reply_label(view.result, "status");
	struct label session = reply_label(view.result, "session_state");
	struct label fault = reply_label(view.result, "fault");

	buffer_printf(&view.text, "exit code %" PRIu64 " (%s)",
		      reply_number(view.result, "exit_code"), status.text);
	if (*fault.text)
		buffer_printf(&view.text, ", not the code's fault (%s)", fault.text);
	if (*session.text)
		buffer_printf(&view.text, ", session %s", session.text);
	for (size_t i = 0; i < COUNT(plain_fields); i++) {
		struct json value = json_get(view.result, plain_fields[i]);

		if (value.text)
			rpc_add_json(&view.structure, plain_fields[i], value);
	}
	add_earlier(&view);
	add_stream(&view, "stdout");
	add_stream(&view, "stderr");
	add_value(&view);
	add_tables(&view);
	add_images(&view);
	if (view.truncated.size) {
		auto_free char *object = format("{%s}", view.truncated.data);

		add_section(&view, "truncated", object, strlen(object));
		json_add_raw(&view.structure, "truncated", object);
	}
	if (draft)
		add_draft(&view, draft);
	add_advice(&view, run);
	finish(out, &view, !same(status.text, "ok"));
}

void present_text(struct buffer *out, const struct buffer *text, const struct buffer *structure)
{
	struct view view = { 0 };

	buffer_add(&view.text, text->data, text->size);
	buffer_add(&view.structure, structure->data, structure->size);
	finish(out, &view, false);
}

void present_refusal(struct buffer *out, const char *code, const char *message)
{
	struct view view = { 0 };

	buffer_puts(&view.text, message);
	json_add_raw(&view.structure, "error", "{");
	json_add_text(&view.structure, "code", code);
	json_add_text(&view.structure, "message", message);
	buffer_puts(&view.structure, "}");
	finish(out, &view, true);
}
