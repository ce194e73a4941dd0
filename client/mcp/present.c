#include "mcp/present.h"

#include <inttypes.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "mcp/excerpt.h"
#include "mcp/hosts.h"
#include "mcp/rpc.h"
#include "mcp/sessions.h"

/* Each part gets this much, or less if the host would cut the whole. */
#define PART ((struct room){ 12 * KIB, 800 })
#define LEAST_PART_BYTES 600
/* A value is the whole answer of its run, and part of one is of little use. */
#define VALUE ((struct room){ 36 * KIB, SIZE_MAX })
#define ADVISED_BYTES MIB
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
	"\"run\":{\"type\":\"integer\"},"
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
	"\"value_cut\":{\"type\":\"string\",\"description\":\"In place of a long value: its "
	"ends\"},"
	"\"tables\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}},"
	"\"truncated\":{\"type\":\"object\",\"description\":"
	"\"For each part that was cut, its whole size in bytes; for images, "
	"how many are missing\"},"
	"\"denials\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}," CHANGES_SCHEMA
	"\"draft\":{\"type\":\"string\"},"
	"\"files\":{\"type\":\"string\"},"
	"\"note\":{\"type\":\"string\"},"
	"\"advice\":{\"type\":\"string\"},"
	"\"duration_ms\":{\"type\":\"number\"},"
	"\"cpu_wait_ms\":{\"type\":\"number\"},"
	"\"error\":{\"type\":\"object\",\"description\":\"In place of the "
	"rest: why nothing ran\"}}}";

/* The fields of a result that go into the structure as they are. */
static const char *const plain_fields[] = {
	"status",        "run",         "exit_code",   "fault",
	"session_state", "duration_ms", "cpu_wait_ms", "denials",
};

struct view {
	struct json result, was_cut;
	const struct transcript *transcript;
	struct room room; /* of one part */
	struct buffer text, structure, truncated, images;
	size_t value_size; /* in `text` */
};

static void view_free(struct view *view)
{
	buffer_free(&view->text);
	buffer_free(&view->structure);
	buffer_free(&view->truncated);
	buffer_free(&view->images);
}

#define auto_view __attribute__((cleanup(view_free)))

void present_section(struct buffer *text, const char *name, const char *data, size_t size)
{
	if (size == 0)
		return;
	buffer_printf(text, "\n<%s>\n", name);
	buffer_add(text, data, size - (data[size - 1] == '\n'));
	buffer_printf(text, "\n</%s>", name);
}

/* Adds the same text to both forms. */
static void add_text(struct view *view, const char *name, const struct buffer *text)
{
	present_section(&view->text, name, text->data, text->size);
	json_key(&view->structure, name);
	json_put_string(&view->structure, text->data, text->size);
}

/* Notes a part that snipd cut, or that we have, and returns its whole size. */
static uint64_t note_cut(struct view *view, const char *name, size_t size, bool cut_here)
{
	uint64_t whole = reply_number(view->was_cut, name) ?: cut_here ? size : 0;

	if (whole)
		json_add_number(&view->truncated, name, whole);
	return whole;
}

static struct room half(struct room room)
{
	return (struct room){ room.bytes / 2, room.lines / 2 };
}

static void point_to_rest(struct buffer *out, const struct view *view, enum part part)
{
	buffer_puts(out, "read_output has the rest: ");
	if (view->transcript->run)
		buffer_printf(out, "run %" PRIu64 ", ", view->transcript->run);
	buffer_printf(out, "part %s", part_names[part]);
}

/* Appends a part, or only its ends, and then returns true. */
static bool shorten(struct view *view, enum part part, struct room room, struct buffer *out)
{
	const struct printed *printed = &view->transcript->parts[part];
	const struct buffer *text = &printed->text;
	bool cut = excerpt_head(text->data, text->size, room) < text->size;
	uint64_t whole = note_cut(view, part_names[part], text->size + printed->dropped, cut);

	if (!cut) {
		buffer_add(out, text->data, text->size);
		return false;
	}

	size_t head = excerpt_head(text->data, text->size, half(room));
	size_t tail = excerpt_tail(text->data + head, text->size - head, half(room));
	buffer_add(out, text->data, head);
	buffer_printf(out, "%s[... cut here: there were %" PRIu64 " bytes in all. ",
		      text->data[head - 1] == '\n' ? "" : "\n", whole);
	point_to_rest(out, view, part);
	buffer_puts(out, ", ");
	excerpt_name_place(out, text, head);
	buffer_puts(out, " ...]\n");
	buffer_add(out, text->data + text->size - tail, tail);
	return true;
}

static void add_stream(struct view *view, enum part part)
{
	auto_buffer struct buffer text = { 0 };

	shorten(view, part, view->room, &text);
	add_text(view, part_names[part], &text);
}

/* Both streams together get the room of one part. */
static void add_earlier(struct view *view)
{
	struct json earlier = json_get(view->result, "earlier");
	bool cut = json_get(earlier, "truncated").text;

	if (!earlier.text)
		return;
	json_add_raw(&view->structure, "earlier", "{");
	for (enum part part = PART_STDOUT; part <= PART_STDERR; part++) {
		auto_free char *name = format("earlier_%s", part_names[part]);
		auto_buffer struct buffer text = { 0 };

		json_string(json_get(earlier, part_names[part]), &text);
		transcript_strip_escapes(&text);

		size_t size = excerpt_tail(text.data, text.size, half(view->room));
		const char *tail = size ? text.data + text.size - size : "";

		cut |= size < text.size;
		present_section(&view->text, name, tail, size);
		json_key(&view->structure, part_names[part]);
		json_put_string(&view->structure, tail, size);
	}
	json_add_bool(&view->structure, "truncated", cut);
	buffer_puts(&view->structure, "}");
	if (cut)
		buffer_puts(&view->text, "\nThat is only the end of the earlier output.");
}

/* Part of a value is no value, so it has another name in the structure. */
static void add_value(struct view *view)
{
	struct json value = json_get(view->result, "value");
	auto_buffer struct buffer text = { 0 };

	if (!value.text)
		return;
	if (shorten(view, PART_VALUE, value.size > VALUE.bytes ? view->room : VALUE, &text)) {
		json_add_text(&view->structure, "value_cut", text.data);
	} else {
		rpc_add_json(&view->structure, "value", value);
		view->value_size = text.size;
	}
	present_section(&view->text, "value", text.data, text.size);
}

/* False once an item does not fit. */
static bool add_if_room(struct buffer *out, size_t room, const char *lead, struct json item)
{
	if (out->size + item.size > room)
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
		room = room && add_if_room(&kept, view->room.bytes,
					   "{\"columns\":", json_get(table, "columns"));
		if (!room)
			break;
		json_add_raw(&kept, "rows", "[");
		FOR_EACH_ITEM(row, json_get(table, "rows"))
			room = room && add_if_room(&kept, view->room.bytes, "", row);
		buffer_puts(&kept, "]}");
	}
	buffer_puts(&kept, "]");
	note_cut(view, "tables", tables.size, !room);
	present_section(&view->text, "tables", kept.data, kept.size);
	if (!room) {
		buffer_puts(&view->text, "\nThose are only the first rows. ");
		point_to_rest(&view->text, view, PART_TABLES);
	}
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

static void add_remarks(struct view *view, const char *name, const struct buffer *lines)
{
	if (lines->size)
		add_text(view, name, lines);
}

/* What follows the output, which is never cut. */
static void add_ending(struct view *view, const struct outcome *outcome)
{
	const struct buffer *errors = &outcome->transcript->parts[PART_STDERR].text;
	auto_buffer struct buffer draft = { 0 }, advice = { 0 };
	struct failed_run run = outcome->run;

	if (outcome->draft)
		draft_describe(outcome->draft, &draft, &view->structure);
	present_section(&view->text, "draft", draft.data, draft.size);
	add_remarks(view, "files", outcome->files);
	add_remarks(view, "note", outcome->remarks);
	run.errors =
		errors->size ? errors->data + errors->size - MIN(errors->size, ADVISED_BYTES) : "";
	run.tells_verdict = outcome->transcript->lacks_verdict;
	advice_append(&advice, &run);
	add_remarks(view, "advice", &advice);
}

static void add_verdict(struct view *view)
{
	struct label session = reply_label(view->result, "session_state");
	struct label fault = reply_label(view->result, "fault");

	buffer_printf(&view->text, "exit code %" PRIu64 " (%s)",
		      reply_number(view->result, "exit_code"),
		      reply_label(view->result, "status").text);
	if (*fault.text)
		buffer_printf(&view->text, ", not the code's fault (%s)", fault.text);
	if (*session.text)
		buffer_printf(&view->text, ", session %s", session.text);
	for (size_t i = 0; i < COUNT(plain_fields); i++) {
		struct json value = json_get(view->result, plain_fields[i]);

		if (value.text)
			rpc_add_json(&view->structure, plain_fields[i], value);
	}
}

static void compose(struct view *view, const struct view *ending)
{
	add_verdict(view);
	add_earlier(view);
	add_stream(view, PART_STDOUT);
	add_stream(view, PART_STDERR);
	add_value(view);
	add_tables(view);
	add_images(view);
	if (view->truncated.size) {
		auto_free char *object = format("{%s}", view->truncated.data);

		present_section(&view->text, "truncated", object, strlen(object));
		json_add_raw(&view->structure, "truncated", object);
	}
	buffer_add(&view->text, ending->text.data, ending->text.size);
	if (ending->structure.size)
		json_add_raw(&view->structure, NULL, ending->structure.data);
}

/* A whole value is left to the host: its limit may be higher, and it can mix nothing up there. */
static bool fits(const struct view *view, bool failed)
{
	const struct host *host = host_in_use();
	struct room room = { failed ? host->failed_bytes : host->bytes, host->lines };

	room.bytes = MAX(room.bytes, room.bytes + view->value_size);
	return excerpt_head(view->text.data, view->text.size, room) == view->text.size;
}

static void finish(struct buffer *out, const struct view *view, bool failed)
{
	json_add_raw(out, "content", "[{\"type\":\"text\",\"text\":");
	json_put_string(out, view->text.data, view->text.size);
	buffer_puts(out, "}");
	buffer_add(out, view->images.data, view->images.size);
	buffer_puts(out, "]");
	if (view->structure.size && !host_in_use()->text_only) {
		json_key(out, "structuredContent");
		buffer_printf(out, "{%s}", view->structure.data);
	}
	/* The first line says that it failed, all the same. */
	json_add_bool(out, "isError",
		      failed && !(view->images.size && host_in_use()->drops_failed_images));
}

void present_result(struct buffer *out, const struct outcome *outcome)
{
	struct json result = outcome->run.result;
	bool failed = !json_equals(json_get(result, "status"), "ok");
	auto_view struct view ending = { 0 };

	add_ending(&ending, outcome);
	for (struct room room = PART;;
	     room = (struct room){ room.bytes * 7 / 8, room.lines * 7 / 8 }) {
		auto_view struct view view = { result, json_get(result, "truncated"),
					       outcome->transcript, .room = room };

		compose(&view, &ending);
		if (room.bytes < LEAST_PART_BYTES || fits(&view, failed)) {
			finish(out, &view, failed);
			return;
		}
	}
}

void present_text(struct buffer *out, const struct buffer *text, const struct buffer *structure)
{
	struct view view = { .text = *text };

	if (structure)
		view.structure = *structure;
	finish(out, &view, false);
}

void present_refusal(struct buffer *out, const char *code, const char *message)
{
	auto_view struct view view = { 0 };

	sessions_reword(&view.text, message);
	json_add_raw(&view.structure, "error", "{");
	json_add_text(&view.structure, "code", code);
	json_add_text(&view.structure, "message", view.text.data);
	buffer_puts(&view.structure, "}");
	finish(out, &view, true);
}
