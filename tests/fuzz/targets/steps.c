/*
 * Requests that take several runs: compiling, cases and checkers. Requests come first, up to an
 * empty line. Each later line ends one run: a byte picks which, a byte says how, and the rest is
 * what it printed. In whatever order they end or are refused, every request is answered.
 */
#include "../front.h"

#include "front/judge.h"

#define MOST_RUNS 500

/* The cache outlives an input, and must not pass one's programs to the next. */
static uint64_t input;

static void tell_outline(struct call *call)
{
	struct tell tell = tell_of(TELL_OUTLINE);

	FORMAT(tell.outline.language, "%s", call->request.ask.language);
	tell.outline.compiled = same(tell.outline.language, "c");
	tell.outline.parsed = same(tell.outline.language, "python");
	tell.outline.generation = input;
	tell.outline.max_files_size = 200;
	tell.outline.most_queued = 4;
	tell.outline.most_requests = 2;
	call_hear(call, &tell, NULL);
}

static void end_run(struct call *call, char how, const char *printed)
{
	static const struct terms terms = { .code_file = "main.x",
					    .max_output = 100,
					    .max_stream = 300 };
	auto_buffer struct buffer frames = { 0 };
	struct tell end = tell_of(how == 'b' || how == 'c' ? TELL_REFUSAL : TELL_VERDICT);

	if (end.type == TELL_REFUSAL) {
		end.cause.type = how == 'b' ? CAUSE_QUEUE_FULL : CAUSE_RUNTIME_CHANGED;
		call_hear(call, &end, &(struct fds){ 0 });
		return;
	}
	end.verdict.exit_code = how >= '1' && how <= '9' ? how - '0' : 0;
	end.verdict.status = how == 't'              ? STATUS_TIMEOUT
			     : how == 'x'            ? STATUS_CANCELLED
			     : end.verdict.exit_code ? STATUS_ERROR
						     : STATUS_OK;
	end.verdict.fault = how == 'f' ? FAULT_OVERLOAD : 0;
	if (call->request.ask.step == STEP_COMPILE)
		frame_add(&frames, FRAME_FILE, CODE_DIR "/main", printed, strlen(printed));
	frame_add(&frames, FRAME_END, "", &(struct left_out){ 0 }, sizeof(struct left_out));
	front_run_as(call, &terms, (struct iovec){ frames.data, frames.size },
		     (struct iovec){ (char *)printed, strlen(printed) }, &end);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	const char *gap = memmem(data, size, "\n\n", 2);
	auto_close int replies = file_of("", 0);
	struct buffer script = { 0 };
	size_t runs = 0;

	if (!gap)
		return 0;
	input++;
	buffer_add(&script, gap + 2, size - (size_t)(gap + 2 - data));

	struct connection *connection = front_connect(data, (size_t)(gap - data), replies);
	for (; runs < MOST_RUNS; runs++) {
		auto_free char *line = take_first_line(&script);
		const char *text = strlen(line) >= 2 ? line : "00";
		struct call *call = front_take_asked(connection, (unsigned char)text[0]);

		if (!call)
			break;
		if (call->request.ask.step == STEP_OUTLINE ||
		    (call->request.ask.step == STEP_WHOLE && same(call->request.ask.language, "c")))
			tell_outline(call);
		else
			end_run(call, text[1], text + 2);
		judges_advance();
		connections_settle();
	}
	FOR_EACH_SAFE(call, &connection->calls, link)
		assert(runs == MOST_RUNS || call->request.op != OP_EXEC);
	buffer_free(&script);
	front_disconnect(connection);
	assert(count_replies(replies) || runs == 0 || runs == MOST_RUNS);
	return 0;
}
