#include "front/course.h"

#include "base/json_write.h"
#include "base/units.h"
#include "front/judge.h"

struct course {
	struct call *call;
	struct suite *suite;
	bool begun;
	bool asked; /* the monitor has the call itself */
	uint64_t submitted_us, judged_from_us;
	struct call *inquiry; /* for the checker's outline */
	struct want program, checker;
	struct judge judge;
};

static size_t begun_count;

static struct course *course_of(struct call *call)
{
	if (call->course)
		return call->course;

	struct course *course = call->course = must(calloc(1, sizeof(*course)));
	course->call = call;
	course->submitted_us = now_us();
	return course;
}

void course_free(struct call *call)
{
	struct course *course = call->course;

	if (course) {
		begun_count -= course->begun;
		if (course->begun)
			front_ask(call->connection, &(struct ask){ .type = ASK_CONCLUDED });
		judge_end(&course->judge);
		calls_abandon(course->inquiry);
		program_release(&course->checker);
		program_release(&course->program);
		suite_free(course->suite);
		free(course);
	}
	calls_remove(call);
}

static void turn_down(struct course *course, const struct refusal *why)
{
	reply_error(course->call->connection, course->call->request.id, why);
	course_free(course->call);
}

/* For a refusal of our own, which the monitor has not recorded. */
static void refuse_whole(struct course *course, const struct refusal *why)
{
	struct call *call = course->call;

	calls_refuse(call->connection, call->request.id, &call->request.ask, why);
	course_free(call);
}

static void add_compile(const struct course *course, struct buffer *out)
{
	const struct program *program = course ? course->program.program : NULL;

	if (!program || !program->result.iov_len)
		return;
	json_add_raw(out, "compile", "{");
	buffer_add(out, program->result.iov_base, program->result.iov_len);
	json_add_bool(out, "cached", course->program.cached);
	buffer_puts(out, "}");
}

void course_send_result(struct call *call, const struct verdict *verdict)
{
	auto_buffer struct buffer more = { 0 };

	add_compile(call->course, &more);
	result_send(call, verdict, NULL, &more);
}

/* Answers a call that has not run itself. `more` may hold members already. */
static void conclude(struct course *course, struct verdict *verdict, const char *status,
		     struct buffer *more)
{
	uint64_t end_us = now_us(), from_us = course->judged_from_us ?: end_us;

	FORMAT(verdict->language, "%s", course->program.outline.language);
	FORMAT(verdict->tier, "%s", course->program.outline.tier);
	verdict->run = course->call->request.ask.run;
	verdict->queue_us = from_us - course->submitted_us;
	verdict->duration_us = end_us - from_us;
	add_compile(course, more);
	if (course->suite) {
		judge_report(&course->judge, more);
		/* Its only events are those of its cases. */
		course->call->request.stream = false;
	}
	result_send(course->call, verdict, status, more);
	course_free(course->call);
}

static void conclude_cancelled(struct course *course, enum cause_type cause)
{
	auto_buffer struct buffer more = { 0 };
	struct verdict verdict = { .status = STATUS_CANCELLED,
				   .exit_code = 130,
				   .cause.type = cause };

	conclude(course, &verdict, NULL, &more);
}

static void conclude_uncompiled(struct course *course, const struct program *program)
{
	struct verdict verdict = { .status = STATUS_ERROR,
				   .exit_code = program->exit_code,
				   .fault = program->fault };
	auto_buffer struct buffer more = { 0 };

	buffer_add(&course->call->outputs[1].head, program->words.iov_base, program->words.iov_len);
	if (program->message.iov_len)
		json_add_text(&more, "message", program->message.iov_base);
	conclude(course, &verdict, "compile_error", &more);
}

static void on_judged(struct judge *judge, const struct refusal *why)
{
	struct course *course = judge->context;
	struct verdict verdict = judge->sum;
	auto_buffer struct buffer more = { 0 };

	if (why) {
		turn_down(course, why);
		return;
	}
	if (judge->cancelled_by) {
		conclude_cancelled(course, judge->cancelled_by);
		return;
	}
	if (verdict.fault)
		buffer_printf(&course->call->message, "cases[%zu] is no verdict on the program: %s",
			      judge->faulty,
			      verdict.fault == FAULT_CHECKER    ? "the checker failed"
			      : verdict.fault == FAULT_OVERLOAD ? "the machine was overloaded"
								: "snipd failed");
	verdict.exit_code =
		verdict.fault ? EXIT_CODE_OF_FAULT : judge->passed < course->suite->count;
	verdict.status = verdict.exit_code ? STATUS_ERROR : STATUS_OK;
	conclude(course, &verdict, NULL, &more);
}

static void on_program(struct want *want, const struct refusal *why)
{
	struct course *course = want->context;
	struct call *call = course->call;

	if (why) {
		turn_down(course, why);
	} else if (want->program && want->program->cancelled_by) {
		conclude_cancelled(course, want->program->cancelled_by);
	} else if (want->program && !want->program->ok) {
		conclude_uncompiled(course, want->program);
	} else if (course->suite) {
		course->judged_from_us = now_us();
		judge_begin(&course->judge);
	} else {
		program_give(want->program, call);
		/* It has had its turn in the queue already. */
		call->request.ask.urgent = !want->cached || programs_are_crowded();
		course->asked = true;
		calls_ask(call);
	}
}

static void obtain_program(struct course *course)
{
	if (course->program.outline.compiled)
		program_want(&course->program);
	else
		on_program(&course->program, NULL);
}

static void on_checker(struct want *want, const struct refusal *why)
{
	struct course *course = want->context;
	const struct program *checker = want->program;
	struct refusal own;

	if (why) {
		refuse(&own, why->code, "checker: %s", why->message);
		turn_down(course, &own);
	} else if (checker && checker->cancelled_by) {
		conclude_cancelled(course, checker->cancelled_by);
	} else if (checker && !checker->ok) {
		auto_free char *words = format("%.1400s", (const char *)checker->words.iov_base);

		for (char *end; (end = strchr(words, '\n'));)
			*end = end[1] ? ' ' : '\0';
		refuse(&own,
		       !checker->fault                    ? BAD_REQUEST
		       : checker->fault == FAULT_OVERLOAD ? BUSY
							  : INTERNAL,
		       UNCOMPILED_CHECKER ": %s", words);
		refuse_whole(course, &own);
	} else {
		obtain_program(course);
	}
}

static void on_checker_outline(struct call *step, const struct tell *tell,
			       const struct refusal *why)
{
	struct course *course = step->context;
	const struct suite *suite = course->suite;
	const struct outline *outline = &tell->outline;
	struct refusal own;

	calls_remove(step);
	course->inquiry = NULL;
	if (why) {
		on_checker(&course->checker, why);
		return;
	}
	course->checker.outline = *outline;
	if (suite->largest_bytes + suite->checker.ask.file_bytes >= outline->max_files_size) {
		refuse(&own, TOO_LARGE,
		       "cases[%zu]: a checker gets at most %s of input, output, expected output "
		       "and files (max_files_size)",
		       suite->largest, size_text(outline->max_files_size).text);
		refuse_whole(course, &own);
	} else if (outline->compiled || outline->parsed) {
		program_want(&course->checker);
	} else {
		on_checker(&course->checker, NULL);
	}
}

void course_begin(struct call *call, const struct outline *outline)
{
	struct course *course = course_of(call);
	struct refusal why;

	course->program = (struct want){ call->connection, &call->request, *outline,
					 .done = on_program, course };
	call->request.ask.run = outline->run;
	if (course->suite)
		course->suite->checker.ask.run = outline->run;
	course->asked = false;
	course->begun = true;
	if (++begun_count > outline->most_requests) {
		refuse(&why, BUSY, "the queue is full, with %zu of your requests in it; try again",
		       begun_count - 1);
		refuse_whole(course, &why);
	} else if (call->cancelled) {
		conclude_cancelled(course, CAUSE_CANCELLED);
	} else if (course->suite && course->suite->checker.is_checker) {
		course->checker = (struct want){ call->connection, &course->suite->checker,
						 .done = on_checker, course };
		course->inquiry = calls_add_step(call->connection, &course->suite->checker,
						 STEP_OUTLINE, on_checker_outline, course);
		course->inquiry->request.ask.file_count += 3;
		calls_ask(course->inquiry);
	} else {
		obtain_program(course);
	}
}

void course_submit(struct call *call, struct suite *suite)
{
	if (suite) {
		struct course *course = course_of(call);

		course->suite = suite;
		course->asked = true;
		course->judge = (struct judge){
			call, suite, &course->program, &course->checker, .done = on_judged, course
		};
		call->course_bytes = suite_bytes(suite);
		call->request.ask.step = STEP_OUTLINE;
		call->request.ask.isolated = true;
	}
	calls_ask(call);
}

void course_cancel(struct call *call)
{
	call->cancelled = true;
	if (call->course && !call->course->asked)
		conclude_cancelled(call->course, CAUSE_CANCELLED);
	else
		front_ask(call->connection,
			  &(struct ask){ .type = ASK_CANCEL, .ticket = call->ticket });
}
