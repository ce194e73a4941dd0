/* Shapes a run's events and its result. */
#include "front/call.h"

#include <unistr.h>

#include "base/json_write.h"
#include "front/wording.h"

static const char *const stream_names[] = { "stdout", "stderr" };

static bool is_text(const char *data, size_t size)
{
	return size == 0 || !u8_check((const uint8_t *)data, size);
}

void result_stream(struct call *call, size_t stream, size_t size)
{
	struct buffer *data = &call->outputs[stream].head;

	if (size == 0)
		return;
	struct buffer *out = reply_begin(call->connection, call->request.id);
	bool text = is_text(data->data, size);
	json_add_text(out, "event", stream_names[stream]);
	json_key(out, text ? "data" : "data_base64");
	if (text)
		json_put_string(out, data->data, size);
	else
		json_put_base64(out, data->data, size);
	reply_end(call->connection);
	buffer_consume(data, size);
}

static void add_output(struct buffer *out, size_t stream, const struct buffer *data)
{
	char key[32];

	json_key(out, stream_names[stream]);
	json_put_string(out, data->data, data->size);
	if (!is_text(data->data, data->size)) {
		json_key(out, FORMAT(key, "%s_base64", stream_names[stream]));
		json_put_base64(out, data->data, data->size);
	}
}

static bool is_usable_path(const char *name, size_t size)
{
	auto_free char *path = must(strndup(name, size));

	return strlen(path) == size && is_text(name, size) && frame_name_is_usable(path);
}

static void add_files(struct buffer *out, struct call *call)
{
	struct frame frame;
	const char *name;

	json_add_raw(out, "files", "{");
	for (size_t at = 0; (name = frame_next(&call->returned, &at, &frame));) {
		if (frame.type != FRAME_FILE)
			continue;
		/* JSON has no way to spell such a name. */
		if (!is_usable_path(name, frame.name_size)) {
			call->left_out.files++;
			continue;
		}
		json_key(out, NULL);
		json_put_string(out, name, frame.name_size);
		buffer_puts(out, ":");
		json_put_base64(out, name + frame.name_size, frame.size);
	}
	buffer_puts(out, "}");
}

static void add_unfetched(struct buffer *out, const struct call *call)
{
	struct frame frame;
	const char *name;

	json_add_raw(out, "unfetched", "[");
	for (size_t at = 0; (name = frame_next(&call->returned, &at, &frame));) {
		if (frame.type != FRAME_UNFETCHED || !is_usable_path(name, frame.name_size))
			continue;
		json_key(out, NULL);
		json_put_string(out, name, frame.name_size);
	}
	buffer_puts(out, "]");
}

/* NULL unless it begins as a PNG or a JPEG does. */
static const char *image_type(const char *data, size_t size)
{
	static const struct {
		const char *start, *type;
	} kinds[] = { { "\x89PNG\r\n\x1a\n", "image/png" }, { "\xff\xd8\xff", "image/jpeg" } };

	for (size_t i = 0; i < COUNT(kinds); i++)
		if (size >= strlen(kinds[i].start) &&
		    memcmp(data, kinds[i].start, strlen(kinds[i].start)) == 0)
			return kinds[i].type;
	return NULL;
}

static void add_images(struct buffer *out, struct call *call)
{
	struct frame frame;
	const char *name;
	bool any = false;

	for (size_t at = 0; (name = frame_next(&call->returned, &at, &frame));) {
		const char *data = name + frame.name_size;

		if (frame.type != FRAME_IMAGE)
			continue;
		const char *type = image_type(data, frame.size);
		if (!type) {
			call->left_out.images++;
			continue;
		}
		if (!any)
			json_add_raw(out, "images", "[");
		any = true;
		json_add_raw(out, NULL, "{\"mime_type\":\"");
		buffer_puts(out, type);
		buffer_puts(out, "\",\"data\":");
		json_put_base64(out, data, frame.size);
		buffer_puts(out, "}");
	}
	buffer_puts(out, any ? "]" : "");
}

static void add_earlier(struct buffer *out, const struct call *call)
{
	auto_buffer struct buffer members = { 0 }, cut = { 0 };
	uint64_t all = 0;
	size_t stream = 0;
	struct frame frame;
	const char *name;

	for (size_t at = 0; stream < 2 && (name = frame_next(&call->returned, &at, &frame));
	     stream++) {
		auto_free char *number = must(strndup(name, frame.name_size));
		struct buffer data = { (char *)name + frame.name_size, .size = frame.size };
		uint64_t total = strtoull(number, NULL, 10);

		if (frame.type != FRAME_EARLIER)
			return;
		if (total > frame.size)
			json_add_number(&cut, stream_names[stream], total);
		for (int i = 0;
		     i < 3 && total > frame.size && data.size && (*data.data & 0xc0) == 0x80; i++)
			data.data++, data.size--;
		add_output(&members, stream, &data);
		all += total;
	}
	if (cut.size)
		buffer_printf(&members, ",\"truncated\":{%s}", cut.data);
	if (all)
		buffer_printf(out, ",\"earlier\":{%s}", members.data);
}

static void add_truncated(struct buffer *out, const struct call *call, const struct report *report)
{
	const struct {
		const char *name;
		uint64_t number;
	} parts[] = {
		{ "stdout", call->outputs[0].cuts ? call->outputs[0].total : 0 },
		{ "stderr", call->outputs[1].cuts ? call->outputs[1].total : 0 },
		{ "tables", report->tables_cut_at },
		{ "files", call->left_out.files },
		{ "images", call->left_out.images },
	};
	auto_buffer struct buffer members = { 0 };

	for (size_t i = 0; i < COUNT(parts); i++)
		if (parts[i].number)
			json_add_number(&members, parts[i].name, parts[i].number);
	if (members.size)
		buffer_printf(out, ",\"truncated\":{%s}", members.data);
}

/* The one line that says what went wrong, which is empty if nothing did. */
static void choose_message(struct call *call, struct verdict *verdict, const struct report *report)
{
	struct buffer *message = &call->message;
	bool no_value = call->terms.wall && !report->value.text;

	if (!message->size)
		wording_of_verdict(verdict, message);
	/* What a session left behind when it went back is the runner's to say. */
	if ((!message->size || verdict->session == SESSION_ROLLED_BACK) && report->message.text &&
	    report->message.size < (call->most_kept ?: SIZE_MAX)) {
		buffer_puts(message, message->size ? ". " : "");
		json_string(report->message, message);
	}
	if (verdict->status == STATUS_OK && (no_value || report->damaged)) {
		verdict->status = STATUS_ERROR;
		verdict->exit_code = 1;
		if (!message->size)
			buffer_puts(message, report->damaged ? "the runner's report is damaged"
							     : "the run ended without a value");
	}
	for (size_t i = 0; i < message->size; i++)
		if (!message->data[i] || message->data[i] == '\n')
			message->data[i] = ' ';
	if (message->size)
		printable(message->data);
}

static void add_outcome(struct buffer *out, const struct call *call, const struct verdict *verdict,
			const char *status)
{
	json_add_text(out, "language", verdict->language);
	json_add_text(out, "tier", verdict->tier);
	json_add_text(out, "status", status ?: status_names[verdict->status]);
	add_output(out, 0, &call->outputs[0].head);
	add_output(out, 1, &call->outputs[1].head);
	json_add_number(out, "exit_code", (uint64_t)verdict->exit_code);
	if (verdict->status == STATUS_SIGNAL) {
		const char *known = sigabbrev_np(verdict->exit_code - 128);
		char name[32];

		json_add_text(out, "signal",
			      known ? FORMAT(name, "SIG%s", known)
				    : FORMAT(name, "SIG%d", verdict->exit_code - 128));
	}
	if (verdict->fault)
		json_add_text(out, "fault", fault_names[verdict->fault]);
	if (verdict->session)
		json_add_text(out, "session_state", session_states[verdict->session]);
	json_add_ms(out, "duration_ms", verdict->duration_us);
	json_add_ms(out, "queue_ms", verdict->queue_us);
	json_add_ms(out, "cpu_ms", verdict->cpu_us);
	json_add_ms(out, "cpu_wait_ms", verdict->cpu_wait_us);
	if (verdict->memory_peak_bytes)
		json_add_number(out, "memory_peak_bytes", verdict->memory_peak_bytes);
	json_add_denials(out, verdict);
	if (call->message.size)
		json_add_text(out, "message", call->message.data);
}

/* Ends the streams, so it comes before a reply is begun. */
static void settle(struct call *call, struct verdict *verdict, struct report *report)
{
	struct frame frame;
	const char *name;

	for (size_t at = 0; (name = frame_next(&call->returned, &at, &frame));)
		if (frame.type == FRAME_REPORT && !report->tables.size)
			report_parse(name + frame.name_size, frame.size, &call->terms, report);
	choose_message(call, verdict, report);
	for (size_t i = 0; i < COUNT(call->outputs); i++) {
		output_finish(&call->outputs[i], &call->terms, call->request.stream);
		if (i == 1 && call->message.size)
			output_append_message(&call->outputs[i], call->message.data);
		if (call->request.stream)
			result_stream(call, i, call->outputs[i].head.size);
	}
}

void result_write(struct buffer *out, struct call *step, struct verdict *verdict)
{
	struct report report = { 0 };

	settle(step, verdict, &report);
	add_outcome(out, step, verdict, NULL);
	add_truncated(out, step, &report);
	buffer_free(&report.tables);
}

void result_send(struct call *call, const struct verdict *given, const char *status,
		 const struct buffer *more)
{
	struct verdict verdict = *given;
	struct report report = { 0 };

	settle(call, &verdict, &report);
	struct buffer *out = reply_begin(call->connection, call->request.id);
	add_outcome(out, call, &verdict, status);
	if (verdict.run)
		json_add_number(out, "run", verdict.run);
	if (call->terms.wall && verdict.status == STATUS_OK) {
		json_key(out, "value");
		buffer_add(out, report.value.text, report.value.size);
	}
	if (same(call->request.ask.format, "json"))
		buffer_printf(out, ",\"tables\":[%s]",
			      report.tables.size ? report.tables.data : "");
	if (call->request.ask.patch)
		patch_add(out, call->started ? &call->returned : NULL);
	if (call->request.fetches)
		add_files(out, call);
	if (call->request.list_files)
		add_unfetched(out, call);
	add_images(out, call);
	add_earlier(out, call);
	add_truncated(out, call, &report);
	if (more->size) {
		buffer_puts(out, ",");
		buffer_add(out, more->data, more->size);
	}
	reply_end(call->connection);
	buffer_free(&report.tables);
}
