#include "snipctl/stream.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/json_write.h"
#include "lib/advice.h"
#include "lib/request.h"
#include "lib/screen.h"

#define KEPT_ERROR_BYTES (16 * KIB)
/* Longer than the time that the shipped policy gives a session to heed an interrupt. */
#define CANCEL_PATIENCE_S 3

static int interrupt_fd = -1;
static volatile sig_atomic_t asked;

/*
 * The first Ctrl-C asks for a cancel, so that output and files still arrive. That request may be
 * stuck behind unread stdin, so the alarm or a second Ctrl-C exits, which cancels the run too.
 */
static void on_interrupt(UNUSED int number)
{
	uint64_t one = 1;

	if (asked || write(interrupt_fd, &one, sizeof(one)) < 0)
		_exit(128 + SIGINT);
	asked = 1;
	alarm(CANCEL_PATIENCE_S);
}

static void handle_interrupts(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
}

void stream_end_request(const struct stream *stream, struct buffer *request)
{
	request_add_text(request, "id", stream->id);
	if (stream->input_fd >= 0)
		json_add_bool(request, "stdin_open", true);
	buffer_puts(request, "}");
}

static void send_op(struct stream *stream, const char *op, const struct buffer *data)
{
	auto_buffer struct buffer line = { 0 };

	buffer_puts(&line, "{");
	json_add_text(&line, "op", op);
	json_add_text(&line, "id", stream->id);
	if (data && data->size) {
		json_key(&line, "data_base64");
		json_put_base64(&line, data->data, data->size);
	} else if (data) {
		json_add_bool(&line, "eof", true);
	}
	buffer_puts(&line, "}");
	connection_send(&stream->connection, line.data, line.size);
}

static void forward_input(struct stream *stream)
{
	auto_buffer struct buffer data = { 0 };
	int n = buffer_read(&data, stream->input_fd, 64 * KIB);

	if (n == -EAGAIN)
		return;
	/* A background job may not read its terminal, and nohup leaves stdin unreadable. */
	if (n < 0 && n != -EBADF && !(n == -EIO && isatty(stream->input_fd)))
		die("read stdin: %s", strerror(-n));
	send_op(stream, "stdin", &data);
	if (n <= 0)
		close_fd(&stream->input_fd);
}

static void wait_for_more(struct stream *stream)
{
	struct connection *connection = &stream->connection;
	struct pollfd ready[] = {
		{ connection->fd, connection_events(connection), 0 },
		{ connection->out.size ? -1 : stream->input_fd, POLLIN, 0 },
		{ interrupt_fd, POLLIN, 0 },
	};

	request_check(or_errno(TEMP_FAILURE_RETRY(poll(ready, COUNT(ready), -1))));
	if (ready[2].revents) {
		eventfd_read(interrupt_fd, &(eventfd_t){ 0 });
		close_fd(&stream->input_fd);
		send_op(stream, "cancel", NULL);
	} else if (ready[1].revents) {
		forward_input(stream);
	}
	request_check(connection_pump(connection));
}

bool stream_settle(struct stream *stream, struct json result)
{
	bool verdict = result.text && advice_verdict_size(&stream->held, result);

	if (!verdict)
		screen_write(STDERR_FILENO, stream->held.data, stream->held.size);
	buffer_free(&stream->held);
	return verdict;
}

void stream_print(struct stream *stream, int fd, struct json reply, const char *name)
{
	auto_free char *twin = format("%s_base64", name);
	auto_buffer struct buffer data = { 0 };
	struct json exact = json_get(reply, twin);
	int r = exact.text ? json_base64(exact, &data) : json_string(json_get(reply, name), &data);

	if (r < 0)
		request_check(-EBADMSG);
	if (!data.size)
		return;

	size_t held = fd == STDERR_FILENO ? advice_verdict_size(&data, (struct json){ 0 }) : 0;
	stream_settle(stream, (struct json){ 0 });
	screen_write(fd, data.data, data.size - held);
	if (fd != STDERR_FILENO)
		return;
	buffer_add(&stream->held, data.data + data.size - held, held);
	buffer_add(&stream->errors, data.data, data.size);
	if (stream->errors.size > KEPT_ERROR_BYTES)
		buffer_consume(&stream->errors, stream->errors.size - KEPT_ERROR_BYTES);
}

struct json stream_run(struct stream *stream, const struct buffer *request)
{
	struct json reply = { 0 }, event;

	if (stream->connection.fd < 0)
		request_check(connection_open(&stream->connection));
	interrupt_fd = eventfd(0, EFD_CLOEXEC);
	handle_interrupts(on_interrupt);
	(void)signal(SIGTTIN, SIG_IGN);
	connection_send(&stream->connection, request->data, request->size);
	do {
		while (request_check(connection_next(&stream->connection, &reply)) == 0)
			wait_for_more(stream);
		event = json_get(reply, "event");
		if (json_equals(event, "stdout"))
			stream_print(stream, STDOUT_FILENO, reply, "data");
		else if (json_equals(event, "stderr"))
			stream_print(stream, STDERR_FILENO, reply, "data");
		else if (event.text && stream->on_event)
			stream->on_event(stream->context, reply);
	} while (event.text);
	alarm(0);
	handle_interrupts(SIG_DFL);
	stream->interrupted = asked;
	close_fd(&interrupt_fd);
	return reply;
}

void stream_free(struct stream *stream)
{
	connection_close(&stream->connection);
	close_fd(&stream->input_fd);
	buffer_free(&stream->errors);
	buffer_free(&stream->held);
}
