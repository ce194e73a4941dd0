/*
 * snipctl batch: many requests over one connection, answered in the order of their lines.
 *
 * Each line takes the next slot of a ring, and travels under the slot's number in place of its own
 * id. Reading waits while the ring or its budget of bytes is full, so memory does not grow.
 */
#include <inttypes.h>
#include <poll.h>

#include "base/json_write.h"
#include "base/units.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"

#define MAX_JOBS 1024
#define RING_SLOTS 4096
#define HELD_BYTES (32 * MIB)
#define TICK_MS 100
/* After `busy`, one more request is tried after each pause, which doubles until a run ends. */
#define FIRST_PAUSE_US 50000
#define LONGEST_PAUSE_US 2000000
/* And one more for each so many runs that end. */
#define RUNS_PER_WIDENING 8
/* A daemon that is busy for this long, with none of our runs in it, is believed. */
#define PATIENCE_US 60000000

struct slot {
	enum {
		SLOT_FREE,
		SLOT_DEFERRED,
		SLOT_SENT,
		SLOT_ANSWERED
	} state;
	struct buffer id;   /* the line's own, as JSON */
	struct buffer text; /* the request, and then the reply */
};

struct batch {
	struct connection connection;
	struct json defaults;
	int input_fd;
	struct buffer input;
	size_t scanned; /* the bytes of `input` that are known to hold no newline */
	bool skipping;  /* the rest of a line that was too long */
	bool after_cr;
	uint64_t line, taken, printed;
	uint64_t jobs, in_flight, deferred;
	uint64_t window; /* how many may be in flight: `jobs`, or fewer after `busy` */
	uint64_t ok, failed, refused, faults, checker_faults;
	uint64_t not_compiled; /* of those that failed */
	uint64_t cases, passed;
	uint64_t started_us, drawn_us, retry_us, pause_us, shut_out_us;
	bool progress;
	struct slot ring[RING_SLOTS];
};

static void add_member(struct buffer *out, struct json key, struct json value)
{
	json_key(out, NULL);
	buffer_add(out, key.text, key.size);
	buffer_puts(out, ":");
	buffer_add(out, value.text, value.size);
}

static void count_reply(struct batch *batch, struct json reply)
{
	struct json status = json_get(reply, "status"), fault = json_get(reply, "fault");

	if (!status.text) {
		batch->refused++;
	} else if (json_equals(fault, "checker")) {
		batch->checker_faults++;
	} else if (fault.text) {
		batch->faults++;
	} else if (json_equals(status, "ok")) {
		batch->ok++;
	} else {
		batch->failed++;
		batch->not_compiled += json_equals(status, "compile_error");
	}
	FOR_EACH_ITEM(item, json_get(reply, "cases")) {
		batch->cases++;
		batch->passed += json_equals(json_get(item, "verdict"), "accepted");
	}
}

static void answer(struct batch *batch, struct slot *slot, struct json reply)
{
	buffer_free(&slot->text);
	buffer_puts(&slot->text, "{");
	if (slot->id.size)
		json_add_raw(&slot->text, "id", slot->id.data);
	for (struct json key, value = { 0 }; json_next(reply, &key, &value);)
		if (!json_equals(key, "id"))
			add_member(&slot->text, key, value);
	buffer_puts(&slot->text, "}\n");
	slot->state = SLOT_ANSWERED;
	count_reply(batch, reply);
}

static void refuse(struct batch *batch, struct slot *slot, const char *code, const char *why)
{
	auto_free char *message = format("line %" PRIu64 ": %s", batch->line, why);
	auto_buffer struct buffer reply = { 0 };

	buffer_puts(&reply, "{\"error\":{");
	json_add_text(&reply, "code", code);
	json_add_text(&reply, "message", message);
	buffer_puts(&reply, "}}");
	answer(batch, slot, (struct json){ reply.data, reply.size });
}

static void refuse_long_line(struct batch *batch, struct slot *slot)
{
	auto_free char *why = format("it is over %s", size_text(CONNECTION_MAX_LINE).text);

	refuse(batch, slot, "too_large", why);
}

static void send_slot(struct batch *batch, struct slot *slot)
{
	connection_send(&batch->connection, slot->text.data, slot->text.size);
	slot->state = SLOT_SENT;
	batch->in_flight++;
}

/* Writes the slot's request. Returns why the line cannot be part of a batch, or NULL. */
static const char *rewrite(struct batch *batch, struct slot *slot, struct json line)
{
	const char *fault = NULL;

	buffer_printf(&slot->text, "{\"id\":%td", slot - batch->ring);
	for (struct json key, value = { 0 }; json_next(line, &key, &value);) {
		if (json_type(value) == JSON_NULL &&
		    json_get(batch->defaults, label_of(key).text).text)
			continue;
		if (!json_equals(key, "id"))
			add_member(&slot->text, key, value);
		else if (slot->id.size)
			fault = "the field 'id' is repeated";
		else
			buffer_add(&slot->id, value.text, value.size);

		if (json_equals(key, "op") && json_type(value) != JSON_NULL &&
		    !json_equals(value, "exec"))
			fault = "a batch holds only exec requests";
		if (json_is_true(value) &&
		    (json_equals(key, "stream") || json_equals(key, "stdin_open")))
			fault = "a batch cannot use 'stream' or 'stdin_open'";
	}
	for (struct json key, value = { 0 }; json_next(batch->defaults, &key, &value);)
		if (json_type(json_get(line, label_of(key).text)) == JSON_NULL)
			add_member(&slot->text, key, value);
	buffer_puts(&slot->text, "}");
	return fault;
}

static void submit(struct batch *batch, const char *text, size_t size)
{
	struct slot *slot = &batch->ring[batch->taken++ % RING_SLOTS];
	struct json_fault fault;
	struct json line;

	if (size > CONNECTION_MAX_LINE) {
		refuse_long_line(batch, slot);
		return;
	}
	if (json_parse(text, size, &line, &fault) < 0) {
		auto_free char *why =
			format("not JSON at byte %zu: %s", fault.offset + 1, fault.why);

		refuse(batch, slot, "bad_request", why);
		return;
	}

	const char *why = json_type(line) == JSON_OBJECT ? rewrite(batch, slot, line)
							 : "a request is a JSON object";
	if (why)
		refuse(batch, slot, "bad_request", why);
	else if (slot->text.size >= CONNECTION_MAX_LINE)
		refuse_long_line(batch, slot);
	else
		send_slot(batch, slot);
}

static const char *line_end(const char *at, const char *end)
{
	while (at < end && *at != '\n' && *at != '\r')
		at++;
	return at < end ? at : NULL;
}

/* Returns false if no whole line has been read. */
static bool take_line(struct batch *batch)
{
	struct buffer *input = &batch->input;

	if (input->size == 0)
		return false;

	const char *end = line_end(input->data + batch->scanned, input->data + input->size);
	size_t size = end ? (size_t)(end - input->data) + 1 : input->size;
	if (!end && batch->input_fd >= 0 && !batch->skipping && size <= CONNECTION_MAX_LINE) {
		batch->scanned = size;
		return false;
	}
	if (!batch->skipping) {
		/* Files that were joined with cat may each bring a mark. */
		size_t before = input->size;

		source_drop_mark(input);
		size -= before - input->size;
		/* The LF of a CRLF ends no line of its own. */
		batch->line += !batch->after_cr || input->data[0] != '\n';
		if (size && strspn(input->data, " \t\r\n") < size)
			submit(batch, input->data, size);
	}
	batch->skipping = !end;
	batch->after_cr = end && input->data[size - 1] == '\r';
	batch->scanned = 0;
	buffer_consume(input, size);
	return true;
}

static bool has_room(const struct batch *batch)
{
	uint64_t held = batch->taken - batch->printed;

	return held == 0 || (held < RING_SLOTS && batch->in_flight < batch->window &&
			     batch->deferred == 0 && buffer_total() < HELD_BYTES);
}

static void widen(struct batch *batch, uint64_t by)
{
	batch->window = MIN(batch->window + by, batch->jobs);
	batch->retry_us = now_us() + batch->pause_us;
}

static void take_reply(struct batch *batch, struct json reply)
{
	struct json id = json_get(reply, "id");
	int64_t number;

	if (json_type(id) == JSON_NULL)
		request_check_reply(reply);
	if (json_integer(id, &number) < 0 || number < 0 || number >= RING_SLOTS ||
	    batch->ring[number].state != SLOT_SENT) {
		request_check(-EBADMSG);
		return;
	}

	struct slot *slot = &batch->ring[number];
	bool busy = json_equals(json_get(json_get(reply, "error"), "code"), "busy");
	batch->in_flight--;
	if (!busy || batch->in_flight)
		batch->shut_out_us = 0;
	else if (!batch->shut_out_us)
		batch->shut_out_us = now_us();
	if (busy && (!batch->shut_out_us || now_us() - batch->shut_out_us < PATIENCE_US)) {
		slot->state = SLOT_DEFERRED;
		batch->deferred++;
		batch->window = batch->in_flight;
		batch->retry_us = now_us() + batch->pause_us;
		return;
	}
	answer(batch, slot, reply);
	batch->pause_us = FIRST_PAUSE_US;
	widen(batch, !busy && (batch->ok + batch->failed) % RUNS_PER_WIDENING == 0);
}

/* Sends again what was answered `busy`, oldest first, as far as the window allows. */
static void retry_deferred(struct batch *batch)
{
	if (batch->window < batch->jobs && now_us() >= batch->retry_us) {
		batch->pause_us = MIN(2 * batch->pause_us, LONGEST_PAUSE_US);
		widen(batch, 1);
	}
	for (uint64_t i = batch->printed; batch->deferred && batch->in_flight < batch->window;
	     i++) {
		if (batch->ring[i % RING_SLOTS].state != SLOT_DEFERRED)
			continue;
		send_slot(batch, &batch->ring[i % RING_SLOTS]);
		batch->deferred--;
	}
}

static struct label tally(const struct batch *batch)
{
	double seconds = (double)(now_us() - batch->started_us + 1) / 1e6;
	uint64_t total =
		batch->ok + batch->failed + batch->refused + batch->faults + batch->checker_faults;
	auto_buffer struct buffer text = { 0 };
	struct label label;

	buffer_printf(&text, "%" PRIu64 " done: %" PRIu64 " ok, %" PRIu64 " failed", total,
		      batch->ok, batch->failed);
	if (batch->not_compiled)
		buffer_printf(&text, " (%" PRIu64 " did not compile)", batch->not_compiled);
	buffer_printf(&text, ", %" PRIu64 " refused", batch->refused);
	if (batch->faults)
		buffer_printf(&text, ", %" PRIu64 " with a fault of snipd's or the machine's",
			      batch->faults);
	if (batch->checker_faults)
		buffer_printf(&text, ", %" PRIu64 " whose checker failed", batch->checker_faults);
	buffer_printf(&text, ", in %.1f s (%.0f a second)", seconds, (double)total / seconds);
	if (batch->cases)
		buffer_printf(&text, "; %" PRIu64 " of %" PRIu64 " cases passed", batch->passed,
			      batch->cases);
	FORMAT(label.text, "%s", text.data);
	return label;
}

/* The cursor goes back to the start, so that whatever is printed next covers the line. */
static void draw_progress(struct batch *batch, bool visible)
{
	if (!batch->progress || (visible && now_us() - batch->drawn_us < TICK_MS * UINT64_C(1000)))
		return;
	/* A line that wrapped could not be covered. */
	dprintf(STDERR_FILENO, "\033[K%.79s\r", visible ? tally(batch).text : "");
	if (visible)
		batch->drawn_us = now_us();
}

static void print_answered(struct batch *batch)
{
	for (struct slot *slot;
	     (slot = &batch->ring[batch->printed % RING_SLOTS])->state == SLOT_ANSWERED;
	     batch->printed++) {
		if (batch->progress && isatty(STDOUT_FILENO))
			draw_progress(batch, false);
		screen_print(&slot->text);
		buffer_free(&slot->text);
		buffer_free(&slot->id);
		slot->state = SLOT_FREE;
	}
}

static void wait_for_more(struct batch *batch)
{
	struct connection *connection = &batch->connection;
	struct pollfd ready[] = {
		{ connection->fd, connection_events(connection), 0 },
		{ has_room(batch) ? batch->input_fd : -1, POLLIN, 0 },
	};
	int timeout_ms = batch->window < batch->jobs || batch->progress ? TICK_MS : -1;
	struct json reply;

	request_check(or_errno(TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), timeout_ms))));
	if (ready[1].revents) {
		int n = buffer_read(&batch->input, batch->input_fd, 64 * KIB);

		if (n < 0 && n != -EAGAIN)
			die("read the requests: %s", strerror(-n));
		if (n == 0)
			close_fd(&batch->input_fd);
	}
	request_check(connection_pump(connection));
	while (request_check(connection_next(connection, &reply)) > 0) {
		take_reply(batch, reply);
		print_answered(batch);
		/* A daemon that was draining may close right behind the last reply. */
		if (batch->printed == batch->taken)
			return;
	}
}

int command_batch(const struct options *options)
{
	static struct batch batch;
	auto_buffer struct buffer defaults = { 0 };

	batch.jobs = MIN(2 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN), MAX_JOBS);
	if (options->jobs && (parse_number(options->jobs, 1, &batch.jobs) < 0 || batch.jobs == 0 ||
			      batch.jobs > MAX_JOBS))
		die("--jobs %s: expected a number from 1 to %d", options->jobs, MAX_JOBS);
	batch.window = batch.jobs;
	batch.pause_us = FIRST_PAUSE_US;
	buffer_puts(&defaults, "{");
	request_add_flags(&defaults, options, project_find(options));
	buffer_puts(&defaults, "}");
	batch.defaults = (struct json){ defaults.data, defaults.size };
	batch.input_fd = source_open(options->file);
	batch.progress = isatty(STDERR_FILENO) && !isatty(batch.input_fd);
	batch.started_us = now_us();
	request_check(connection_open(&batch.connection));
	if (isatty(batch.input_fd))
		note("type one request on each line, then Ctrl-D");

	for (;;) {
		retry_deferred(&batch);
		while (has_room(&batch) && take_line(&batch))
			print_answered(&batch);
		if (batch.input_fd < 0 && batch.input.size == 0 && batch.printed == batch.taken)
			break;
		draw_progress(&batch, true);
		wait_for_more(&batch);
	}
	draw_progress(&batch, false);
	note("%s", tally(&batch).text);
	connection_close(&batch.connection);
	return batch.refused || batch.faults || batch.checker_faults ? EXIT_TROUBLE : 0;
}
