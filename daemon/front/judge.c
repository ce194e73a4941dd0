#include "front/judge.h"

#include "base/json_write.h"
#include "base/units.h"

/* Of what the cases printed, a result has about this much in all. */
#define KEPT_BYTES (8 * MIB)
#define CHECKER_DIR "/tmp/judge/"

static const char accepted[] = "accepted";

/* One case, from its run to its verdict. */
struct trial {
	struct judge *judge;
	size_t index;
	struct call *step;
	bool queued;
	struct buffer expected, output; /* the output is held only for a checker */
	bool has_expected;
	struct matcher matcher;
	uint64_t printed, most_printed;
	bool crowded_out;

	const char *word; /* its verdict, once it has one */
	struct verdict verdict;
	struct buffer result;
};

static TAILQ_HEAD(, judge) judges = TAILQ_HEAD_INITIALIZER(judges); /* with cases to begin */
static size_t all_queued;

static bool has_checker(const struct judge *judge)
{
	return judge->suite->checker.is_checker;
}

static void set_queued(struct trial *trial, bool queued)
{
	size_t change = (size_t)queued - trial->queued;

	trial->judge->queued += change;
	all_queued += change;
	trial->queued = queued;
}

static void on_start(struct call *step)
{
	struct trial *trial = step->context;

	set_queued(trial, false);
	trial->most_printed = MIN(trial->most_printed, step->terms.max_stream);
}

static void drop(struct judge *judge, size_t index)
{
	struct trial *trial = judge->trials[index];

	if (!trial)
		return;
	set_queued(trial, false);
	calls_abandon(trial->step);
	buffer_free(&trial->expected);
	buffer_free(&trial->output);
	buffer_free(&trial->result);
	free(trial);
	judge->trials[index] = NULL;
}

static void add_to_results(struct judge *judge, const struct trial *trial)
{
	const struct verdict *verdict = &trial->verdict;
	struct call *call = judge->call;
	struct verdict *sum = &judge->sum;

	json_add_raw(&judge->results, NULL, "{");
	json_add_text(&judge->results, "verdict", trial->word);
	buffer_printf(&judge->results, ",%s}", trial->result.data);
	judge->passed += trial->word == accepted;
	sum->cpu_us += verdict->cpu_us;
	sum->memory_peak_bytes = MAX(sum->memory_peak_bytes, verdict->memory_peak_bytes);
	if (verdict->fault && !sum->fault) {
		sum->fault = verdict->fault;
		judge->faulty = trial->index;
	}
	if (!call->request.stream)
		return;

	struct buffer *out = reply_begin(call->connection, call->request.id);
	json_add_text(out, "event", "case");
	json_add_number(out, "index", trial->index);
	json_add_text(out, "verdict", trial->word);
	reply_end(call->connection);
}

/* Results are taken in order, so which cases are skipped does not depend on which ended first. */
static void pronounce(struct trial *trial, const char *word)
{
	struct judge *judge = trial->judge;

	trial->word = word;
	buffer_free(&trial->expected);
	buffer_free(&trial->output);
	if (word != accepted && judge->call->request.stop_on_failure)
		for (judge->wanted = trial->index + 1; judge->begun > judge->wanted;)
			drop(judge, --judge->begun);
	while (judge->settled < judge->begun && judge->trials[judge->settled]->word) {
		add_to_results(judge, judge->trials[judge->settled]);
		drop(judge, judge->settled++);
	}
	if (judge->settled == judge->wanted)
		judge->done(judge, NULL);
}

static struct call *add_step(struct trial *trial, const struct want *want, step_listener *listener)
{
	const struct judge *judge = trial->judge;
	struct call *step = trial->step =
		calls_add_step(judge->call->connection, want->source, STEP_WHOLE, listener, trial);

	if (want->outline.compiled)
		program_give(want->program, step);
	step->most_kept = KEPT_BYTES / 2 / (1 + has_checker(judge)) / judge->suite->count;
	step->on_start = on_start;
	set_queued(trial, true);
	return step;
}

/* Frees the step. False if it did not run, or was cancelled by another, which ends the judge. */
static bool take_result(struct call *step, const struct tell *tell, const struct refusal *why,
			struct verdict *verdict)
{
	static const struct refusal changed = { BUSY, "policy has just changed; try again" };
	static const struct refusal full = { BUSY,
					     "too much output is waiting for checkers; try again" };
	struct trial *trial = step->context;
	struct judge *judge = trial->judge;

	why = why ?: tell->type != TELL_VERDICT ? &changed : trial->crowded_out ? &full : NULL;
	if (!why && tell->verdict.status == STATUS_CANCELLED && !step->cancelled)
		judge->cancelled_by = tell->verdict.cause.type ?: CAUSE_CANCELLED;
	bool ran = !why && !judge->cancelled_by;

	if (ran) {
		*verdict = tell->verdict;
		result_write(&trial->result, step, verdict);
	}
	calls_remove(step);
	trial->step = NULL;
	set_queued(trial, false);
	if (!ran)
		judge->done(judge, why);
	return ran;
}

static void hear_checker(struct call *step, const struct tell *tell, const struct refusal *why)
{
	struct trial *trial = step->context;
	struct verdict verdict;

	json_add_raw(&trial->result, "checker", "{");
	if (!take_result(step, tell, why, &verdict))
		return;
	buffer_puts(&trial->result, "}");
	if (verdict.status == STATUS_OK) {
		pronounce(trial, accepted);
	} else if (verdict.status == STATUS_ERROR && verdict.exit_code <= 2) {
		pronounce(trial, "wrong_answer");
	} else {
		trial->verdict.fault = verdict.fault ?: FAULT_CHECKER;
		json_add_text(&trial->result, "fault", fault_names[trial->verdict.fault]);
		pronounce(trial, "checker_error");
	}
}

static void hand_over(struct request *request, const char *path, const struct buffer *data)
{
	frame_add(&request->files, FRAME_FILE, path, data->data, data->size);
	buffer_printf(&request->fields, "A%s%c", path, '\0');
	request->ask.file_count++;
	request->ask.file_bytes += data->size;
}

static void check(struct trial *trial)
{
	__attribute__((cleanup(request_free))) struct request given = { 0 };
	struct call *step = add_step(trial, trial->judge->checker, hear_checker);

	suite_decode(trial->judge->suite, trial->index, &given);
	hand_over(&step->request, CHECKER_DIR "input", &given.stdin_data);
	hand_over(&step->request, CHECKER_DIR "output", &trial->output);
	hand_over(&step->request, CHECKER_DIR "expected", &given.expected);
	buffer_free(&trial->output);
	step->request.ask.urgent = true;
	calls_ask(step);
}

static void hear_run(struct call *step, const struct tell *tell, const struct refusal *why)
{
	struct trial *trial = step->context;

	if (!take_result(step, tell, why, &trial->verdict))
		return;
	if (trial->printed > trial->most_printed) {
		pronounce(trial, "output_limit");
	} else if (trial->verdict.status != STATUS_OK) {
		pronounce(trial, status_names[trial->verdict.status]);
	} else if (has_checker(trial->judge)) {
		check(trial);
	} else if (!trial->has_expected || matcher_finish(&trial->matcher)) {
		pronounce(trial, accepted);
	} else {
		matcher_explain(&trial->matcher, &trial->result);
		pronounce(trial, "wrong_answer");
	}
}

static void on_stdout(struct call *step, const char *data, size_t size)
{
	struct trial *trial = step->context;
	uint64_t most = trial->most_printed;
	bool checked = has_checker(trial->judge);

	if (step->cancelled)
		return;
	trial->printed += size;
	/* Making it wait for room would use up its time. */
	trial->crowded_out = checked && buffer_total() > front_budget() / 2 * 3;
	if (trial->printed > trial->most_printed || trial->crowded_out) {
		step->cancelled = true;
		buffer_free(&trial->output);
		buffer_printf(&step->message, "printed more than the %s that can be judged",
			      size_text(most > MIB ? most / KIB * KIB : most).text);
		front_ask(step->connection,
			  &(struct ask){ .type = ASK_CANCEL, .ticket = step->ticket });
	} else if (checked) {
		buffer_add(&trial->output, data, size);
	} else if (trial->has_expected) {
		matcher_add(&trial->matcher, data, size);
	}
}

static void begin_next(struct judge *judge)
{
	struct trial *trial = judge->trials[judge->begun] = must(malloc(sizeof(*trial)));

	*trial = (struct trial){ judge, judge->begun++, .most_printed = UINT64_MAX };
	struct call *step = add_step(trial, judge->program, hear_run);
	struct request *given = &step->request;

	suite_decode(judge->suite, trial->index, given);
	if (has_checker(judge)) {
		trial->most_printed = judge->checker->outline.max_files_size -
				      judge->suite->checker.ask.file_bytes -
				      given->stdin_data.size - given->expected.size;
		buffer_free(&given->expected);
	}
	trial->has_expected = given->has_expected;
	trial->expected = given->expected;
	given->expected = (struct buffer){ 0 };
	trial->matcher = (struct matcher){ &judge->suite->comparison, trial->expected.data ?: "",
					   .size = trial->expected.size };
	step->on_stdout = on_stdout;
	/* Programs are let go sooner if they are run before further ones are compiled. */
	given->ask.urgent = judge->program->program && programs_are_crowded();
	calls_ask(step);
}

/* Each may have one case in the monitor's queue, and the oldest as many as keep the cores busy. */
void judges_advance(void)
{
	FOR_EACH_SAFE(judge, &judges, link) {
		size_t most = judge->program->outline.most_queued;

		if (judge->call->connection->held)
			continue;
		while (judge->begun < judge->wanted && (!judge->queued || all_queued < most))
			begin_next(judge);
		if (judge->begun >= judge->wanted)
			SET_LISTED(&judges, judge, link, false);
		/* Results are held until a suite ends, so then it is one suite at a time. */
		else if (buffer_total() > front_budget() / 2)
			return;
	}
}

void judge_begin(struct judge *judge)
{
	judge->wanted = judge->suite->count;
	judge->trials = must(calloc(judge->wanted, sizeof(struct trial *)));
	SET_LISTED(&judges, judge, link, true);
}

void judge_report(struct judge *judge, struct buffer *out)
{
	json_add_number(out, "passed", judge->passed);
	json_add_raw(out, "cases", "[");
	buffer_add(out, judge->results.data, judge->results.size);
	buffer_free(&judge->results);
	for (size_t i = judge->settled; i < judge->suite->count; i++)
		json_add_raw(out, NULL, "{\"verdict\":\"skipped\"}");
	buffer_puts(out, "]");
}

void judge_end(struct judge *judge)
{
	SET_LISTED(&judges, judge, link, false);
	while (judge->begun > judge->settled)
		drop(judge, --judge->begun);
	free(judge->trials);
	judge->trials = NULL;
	buffer_free(&judge->results);
}
