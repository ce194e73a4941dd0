/* Reads what snip-draft printed. The run could have written that itself. */
#include "front/call.h"

#include <unistr.h>

#include "base/json_write.h"

struct patch {
	struct buffer changes; /* the elements, as JSON */
	struct json refusal;
	bool large;
	const char *text; /* NULL unless there is a whole one */
	size_t size;
};

static bool is_change(struct json value)
{
	struct json kind = json_get(value, "change"), key, member = { 0 };
	size_t count = 0;

	if (json_type(json_get(value, "path")) != JSON_STRING)
		return false;
	while (json_next(value, &key, &member))
		count++;
	return count == 2 && (json_equals(kind, "added") || json_equals(kind, "modified") ||
			      json_equals(kind, "deleted"));
}

static void parse_lines(const char *line, const char *last, struct patch *patch)
{
	struct json value;

	for (const char *end; (end = memchr(line, '\n', (size_t)(last - line))); line = end + 1) {
		if (report_take_line(line, end, "change ", &value) && is_change(value)) {
			json_key(&patch->changes, NULL);
			buffer_add(&patch->changes, value.text, value.size);
		} else if (report_take_line(line, end, "refused ", &value) &&
			   json_type(value) == JSON_STRING) {
			patch->refusal = value;
		} else if (report_take_line(line, end, "large ", &value)) {
			patch->large = true;
		} else {
			patch->size = (size_t)(last - end - 1);
			if (starts_with(line, "patch\n") &&
			    !u8_check((const uint8_t *)end + 1, patch->size))
				patch->text = end + 1;
			return;
		}
	}
}

static struct patch parse(const struct buffer *returned)
{
	struct patch patch = { 0 };
	struct frame frame;
	const char *name;

	for (size_t at = 0; (name = frame_next(returned, &at, &frame));) {
		if (frame.type == FRAME_PATCH) {
			parse_lines(name + frame.name_size, name + frame.name_size + frame.size,
				    &patch);
			break;
		}
	}
	return patch;
}

bool patch_is_too_large(const struct buffer *returned)
{
	struct patch patch = parse(returned);

	buffer_free(&patch.changes);
	return patch.large;
}

void patch_add(struct buffer *out, const struct buffer *returned)
{
	struct patch patch = returned ? parse(returned) : (struct patch){ 0 };

	if (patch.text || patch.changes.size)
		buffer_printf(out, ",\"changes\":[%s]", patch.changes.data ?: "");
	if (patch.text) {
		json_key(out, "patch");
		json_put_string(out, patch.text, patch.size);
	} else if (patch.refusal.text) {
		json_key(out, "patch_error");
		buffer_add(out, patch.refusal.text, patch.refusal.size);
	} else {
		json_add_text(out, "patch_error",
			      returned ? "the draft could not be compared with the workspace; the "
					 "run may have left too little memory for that"
				       : "the code did not run");
	}
	buffer_free(&patch.changes);
}
