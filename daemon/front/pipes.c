/* The traffic with one sandbox: the job and stdin in, output and files out. The run is hostile. */
#include "front/call.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#define READ_SIZE (64 * KIB)

/* Policy allows init less than this, so only one that is broken gets here. */
#define MAX_RETURNED (160 * MIB)

/* One run at a time may return much, so that many cannot fill the front between them. */
static const struct call *returning_much;
static TAILQ_HEAD(, call) short_of_room = TAILQ_HEAD_INITIALIZER(short_of_room);

static void count_burden(struct call *call, struct burden now)
{
	struct burden *sum = &call->connection->burden;

	sum->bytes += now.bytes - call->burden.bytes;
	sum->stdin_to_spare += now.stdin_to_spare - call->burden.stdin_to_spare;
	sum->short_of_room += now.short_of_room - call->burden.short_of_room;
	call->burden = now;
	SET_LISTED(&short_of_room, call, room_link, now.short_of_room);
	stirred_set(call->connection, true);
}

static bool is_backed_up(const struct connection *connection)
{
	return connection->out.size >= (front_is_tight() ? 1 : HIGH_WATER);
}

static bool owns_output(const struct call *call)
{
	return !call->terms.session || call->earlier_count >= 2;
}

static bool output_must_wait(const struct call *call)
{
	return !owns_output(call) || (call->request.stream && is_backed_up(call->connection));
}

void pipes_close(struct call *call)
{
	count_burden(call, (struct burden){ 0 });
	SET_LISTED(&call->connection->paused, call, paused_link, false);
	for (size_t i = 0; i < START_FDS; i++)
		front_unwatch(&call->sources[i], &call->fds[i]);
	if (returning_much == call)
		returning_much = NULL;
}

static int read_output(struct call *call, size_t which, size_t most)
{
	static char chunk[READ_SIZE];
	struct output *output = &call->outputs[which - START_STDOUT];
	int n = or_errno(read(call->fds[which], chunk, MIN(most, sizeof(chunk))));

	if (n <= 0) {
		if (n != -EAGAIN)
			front_unwatch(&call->sources[which], &call->fds[which]);
		return -EPIPE;
	}
	if (which == START_STDOUT && call->on_stdout)
		call->on_stdout(call, chunk, (size_t)n);
	output_add(output, &call->terms, call->request.stream, chunk, (size_t)n);
	if (call->request.stream)
		result_stream(call, which - START_STDOUT, output_ready(output));
	return n;
}

/* A writing end may have been passed out of the sandbox, so this does not wait for end-of-file. */
static void drain(struct call *call, size_t which)
{
	int left = 0;

	if (owns_output(call) && call->fds[which] >= 0 &&
	    ioctl(call->fds[which], FIONREAD, &left) == 0)
		for (int n; left > 0 && (n = read_output(call, which, (size_t)left)) > 0;)
			left -= n;
}

void pipes_drain(struct call *call)
{
	drain(call, START_STDOUT);
	drain(call, START_STDERR);
}

static void finish(struct call *call)
{
	struct ask ask = { .type = ASK_FINISHED, .ticket = call->ticket };
	struct frame frame;
	const char *name;

	pipes_drain(call);
	ask.detail = call->left_out.cuts;
	if (!call->most_kept)
		ask.detail |= call->outputs[0].cuts | call->outputs[1].cuts;
	ask.detail = call->whole ? ask.detail & ~CUT_SHORT : ask.detail | CUT_SHORT;
	for (size_t at = 0; (name = frame_next(&call->returned, &at, &frame));)
		if (frame.type == FRAME_REPORT && memmem(name, frame.size, "\ncut ", 5))
			ask.detail |= CUT_OUTPUT;
	if (patch_is_too_large(&call->returned))
		ask.detail |= CUT_PATCH;
	front_ask(call->connection, &ask);
	call->finished = true;
	for (size_t i = 0; i < START_FDS; i++)
		front_unwatch(&call->sources[i], &call->fds[i]);
}

static void read_returned(struct call *call)
{
	size_t most = call->returned.size ? 4 * READ_SIZE : 4 * KIB;
	int n = buffer_read(&call->returned, call->fds[START_JOB], most);
	struct frame frame;
	const char *name;

	while (!call->whole && (name = frame_next(&call->returned, &call->checked, &frame))) {
		call->earlier_count += frame.type == FRAME_EARLIER;
		call->whole = frame.type == FRAME_END && frame.size == sizeof(call->left_out);
		if (call->whole)
			memcpy(&call->left_out, name + frame.name_size, sizeof(call->left_out));
	}
	if (call->whole || (n <= 0 && n != -EAGAIN) || call->returned.size > MAX_RETURNED)
		finish(call);
}

/* A run may close its stdin, or end without reading it. */
static void write_stdin(struct call *call)
{
	struct buffer *data = &call->request.stdin_data;
	int r = data->size ? buffer_write(data, call->fds[START_STDIN]) : 0;
	bool broken = r < 0 && r != -EAGAIN;

	if (broken)
		buffer_free(data);
	if (broken || (!data->size && !call->request.stdin_open))
		front_unwatch(&call->sources[START_STDIN], &call->fds[START_STDIN]);
}

static void write_parcels(struct call *call)
{
	int r = or_errno(writev(call->fds[START_JOB], call->parcels, PARCELS));
	size_t gone = r == -EAGAIN ? 0 : r < 0 ? SIZE_MAX : (size_t)r;

	for (struct iovec *parcel = call->parcels; parcel < call->parcels + PARCELS; parcel++) {
		size_t part = MIN(gone, parcel->iov_len);

		if (part)
			*parcel = (struct iovec){ (char *)parcel->iov_base + part,
						  parcel->iov_len - part };
		gone -= part;
	}
	if (call->parcels[PARCEL_JOB].iov_len)
		return;
	memset(call->parcels, 0, sizeof(call->parcels));
	buffer_free(&call->request.files);
	buffer_free(&call->job);
}

static int on_pipe(sd_event_source *source UNUSED, int fd, uint32_t events, void *context)
{
	struct call *call = context;
	size_t output = fd == call->fds[START_STDOUT] ? START_STDOUT : START_STDERR;

	if (fd == call->fds[START_STDIN])
		write_stdin(call);
	else if (fd == call->fds[START_JOB] && events == EPOLLOUT)
		write_parcels(call);
	else if (fd == call->fds[START_JOB])
		read_returned(call);
	else if (!output_must_wait(call))
		read_output(call, output, READ_SIZE);
	pipes_settle(call);
	return 0;
}

/* False while its files must wait in the sandbox, for want of room here. */
static bool may_return_more(const struct call *call)
{
	if (call->finished || call->returned.size < HIGH_WATER)
		return true;
	if (!returning_much &&
	    (call->listener || buffer_total() < front_budget() + call->returned.capacity))
		returning_much = call;
	return returning_much == call;
}

void pipes_settle(struct call *call)
{
	struct request *request = &call->request;
	bool open = call->started && !call->finished;
	bool paused = open && output_must_wait(call), returning = may_return_more(call);

	request->stdin_open &= !call->connection->all_read;
	bool stdin_to_spare = call->more_stdin_came && request->stdin_open &&
			      request->stdin_data.size > HIGH_WATER;
	size_t bytes = request_bytes(request) + call->job.capacity + call->course_bytes;
	count_burden(call, (struct burden){ bytes, stdin_to_spare, !returning });
	SET_LISTED(&call->connection->paused, call, paused_link, paused && owns_output(call));
	if (!open)
		return;
	if (!request->stdin_data.size && !request->stdin_open)
		front_unwatch(&call->sources[START_STDIN], &call->fds[START_STDIN]);
	const uint32_t events[START_FDS] = {
		[START_JOB] = (call->job.size ? EPOLLOUT : 0) | (returning ? EPOLLIN : 0),
		[START_STDIN] = request->stdin_data.size ? EPOLLOUT : 0,
		[START_STDOUT] = paused ? 0 : EPOLLIN,
		[START_STDERR] = paused ? 0 : EPOLLIN,
	};
	for (size_t i = 0; i < START_FDS; i++)
		if (call->fds[i] >= 0)
			front_watch(&call->sources[i], call->fds[i], events[i], on_pipe, call);
}

void pipes_resume_output(struct connection *connection)
{
	if (!is_backed_up(connection))
		FOR_EACH_SAFE(call, &connection->paused, paused_link)
			pipes_settle(call);
}

void pipes_resume_files(void)
{
	FOR_EACH_SAFE(call, &short_of_room, room_link) {
		if (returning_much)
			return;
		if (may_return_more(call))
			pipes_settle(call);
	}
}

void pipes_start(struct call *call, const struct terms *terms, struct fds *fds)
{
	call->started = true;
	call->terms = *terms;
	/* Short of descriptors, the kernel drops some. Init then fails for want of a job. */
	if (fds->count != START_FDS) {
		finish(call);
		return;
	}
	for (size_t i = 0; i < START_FDS; i++) {
		call->fds[i] = take_fd(&fds->fd[i]);
		fcntl(call->fds[i], F_SETFL, O_NONBLOCK);
	}
	job_compose(call);
	call->terms.max_output = MIN(terms->max_output, call->most_kept ?: SIZE_MAX);
	write_parcels(call);
	write_stdin(call);
}
