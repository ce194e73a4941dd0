#include "front/program.h"

#include "base/tree.h"
#include "front/wording.h"

/* How often a compilation is asked for while the compiler keeps changing. */
#define MAX_ATTEMPTS 4

static void *by_key;
static TAILQ_HEAD(, program) unused = TAILQ_HEAD_INITIALIZER(unused); /* the oldest first */
static size_t total_bytes;

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, SHA256_DIGEST_LENGTH);
}

static void hash_part(SHA2_CTX *hash, const void *data, size_t size)
{
	SHA256Update(hash, (const uint8_t *)&size, sizeof(size));
	if (size)
		SHA256Update(hash, data, size);
}

/* The outline stands for policy, and for what the compiler reads of the host. */
static void make_key(const struct want *want, uint8_t key[SHA256_DIGEST_LENGTH])
{
	const struct request *source = want->source;
	const struct buffer *fields = &source->fields;
	struct outline outline;
	SHA2_CTX hash;

	memcpy(&outline, &want->outline, sizeof(outline));
	outline.run = 0;
	SHA256Init(&hash);
	hash_part(&hash, &outline, sizeof(outline));
	hash_part(&hash, &source->is_checker, sizeof(source->is_checker));
	hash_part(&hash, source->code.data, source->code.size);
	hash_part(&hash, source->files.data, source->files.size);
	for (size_t at = 0; at < fields->size; at += strlen(fields->data + at) + 1)
		if (fields->data[at] == 'E')
			hash_part(&hash, fields->data + at, strlen(fields->data + at));
	SHA256Final(key, &hash);
}

static size_t bytes_of(const struct program *program)
{
	return sizeof(*program) + program->frames.iov_len + program->result.iov_len +
	       program->words.iov_len + program->message.iov_len;
}

static void unlist(struct program *program)
{
	if (program->listed)
		tdelete(program, &by_key, compare_keys);
	program->listed = false;
}

static void program_free(struct program *program)
{
	unlist(program);
	SET_LISTED(&unused, program, link, false);
	total_bytes -= bytes_of(program);
	free(program->frames.iov_base);
	free(program->result.iov_base);
	free(program->words.iov_base);
	free(program->message.iov_base);
	free(program);
}

bool programs_are_crowded(void)
{
	return total_bytes > front_budget() / 3;
}

static void trim(void)
{
	FOR_EACH_SAFE(program, &unused, link) {
		if (!programs_are_crowded())
			return;
		program_free(program);
	}
}

/* Their keys will not come again, after a reload or a change of their compiler. */
static void drop_outdated(const struct outline *now)
{
	static uint64_t newest;

	if (now->generation <= newest)
		return;
	newest = now->generation;
	FOR_EACH_SAFE(program, &unused, link) {
		const struct outline *then = &program->outline;

		if (then->generation >> RELOADS_SHIFT < newest >> RELOADS_SHIFT ||
		    (same(then->language, now->language) && same(then->tier, now->tier)))
			program_free(program);
	}
}

static void let_go(struct program *program)
{
	if (--program->holders)
		return;
	if (program->listed && program->result.iov_len)
		SET_LISTED(&unused, program, link, true);
	else
		program_free(program);
	trim();
}

static struct iovec keep(const struct buffer *buffer)
{
	char *copy = must(calloc(1, buffer->size + 1));

	if (buffer->size)
		memcpy(copy, buffer->data, buffer->size);
	total_bytes += buffer->size;
	return (struct iovec){ copy, buffer->size };
}

/* Turns what init sent back into what another init is sent, in place. */
static void take_frames(struct buffer *returned)
{
	struct frame frame;
	size_t size = 0;

	for (size_t at = 0, from = 0; frame_next(returned, &at, &frame); from = at) {
		if (frame.type != FRAME_FILE)
			continue;
		frame.type = FRAME_PROGRAM;
		memmove(returned->data + size, returned->data + from, at - from);
		memcpy(returned->data + size, &frame, sizeof(frame));
		size += at - from;
	}
	returned->size = size;
}

/* The monitor speaks of a run's limits, which are the compiler's here. */
static void rename_limits(struct verdict *verdict)
{
	if (verdict->cause.type == CAUSE_TIMED_OUT)
		FORMAT(verdict->cause.details[0], "compile_timeout_ms");
	for (struct denial *d = verdict->denials; d < verdict->denials + verdict->denial_count; d++)
		if (same(d->kind, "limit") && (same(d->what, "timeout") || same(d->what, "memory")))
			FORMAT(d->what, "compile_%s",
			       same(d->what, "memory") ? "memory" : "timeout");
}

static void record(struct program *program, struct call *step, struct verdict verdict)
{
	auto_buffer struct buffer result = { 0 }, words = { 0 };

	rename_limits(&verdict);
	if (verdict.status == STATUS_OK && step->left_out.files) {
		buffer_puts(&step->message,
			    "the compiled program is past max_files or max_files_size");
		verdict.status = STATUS_ERROR;
		verdict.exit_code = 1;
	} else if (verdict.cause.type) {
		buffer_puts(&step->message, verdict.fault ? "while compiling, " : "the compiler ");
		wording_of_verdict(&verdict, &step->message);
	}
	result_write(&result, step, &verdict);
	program->ok = verdict.status == STATUS_OK;
	program->exit_code = verdict.exit_code;
	program->fault = verdict.fault;
	for (size_t i = 0; !program->ok && i < COUNT(step->outputs); i++)
		buffer_add(&words, step->outputs[i].head.data, step->outputs[i].head.size);
	take_frames(&step->returned);
	program->frames = keep(program->ok ? &step->returned : &(struct buffer){ 0 });
	program->result = keep(&result);
	program->words = keep(&words);
	program->message = keep(&step->message);
	/* Only the compiler's own judgement would be the same another time. */
	if (!program->ok &&
	    (verdict.status != STATUS_ERROR || verdict.fault || verdict.denial_count))
		unlist(program);
	trim();
}

static void start(struct program *program);

static void hear(struct call *step, const struct tell *tell, const struct refusal *why)
{
	static const struct refusal no_room = {
		BUSY, "too many of your programs are waiting to run; try again"
	};
	struct program *program = step->context;
	struct want *leader = TAILQ_FIRST(&program->waiting);
	uint64_t limit_ms = step->request.ask.timeout_ms;

	if (!why && total_bytes > front_budget())
		why = &no_room;
	if (!why && tell->verdict.status == STATUS_CANCELLED)
		program->cancelled_by = tell->verdict.cause.type ?: CAUSE_CANCELLED;
	else if (!why)
		record(program, step, tell->verdict);
	calls_remove(step);
	program->step = NULL;
	if (tell->type == TELL_REFUSAL && tell->cause.type == CAUSE_RUNTIME_CHANGED &&
	    ++leader->attempts < MAX_ATTEMPTS) {
		start(program);
		return;
	}
	if (why || program->cancelled_by)
		unlist(program);
	program->holders++;
	for (struct want *want; (want = TAILQ_FIRST(&program->waiting));) {
		/* Another connection may have other rights, and another request more time. */
		bool applies = want == leader || program->listed ||
			       (why ? why->code == INTERNAL
				    : !program->cancelled_by &&
						want->source->ask.compile_timeout_ms == limit_ms);

		SET_LISTED(&program->waiting, want, link, false);
		want->cached = want != leader;
		leader = NULL;
		if (applies) {
			want->done(want, why);
		} else {
			program->holders--;
			program_want(want);
		}
	}
	let_go(program);
}

static void start(struct program *program)
{
	const struct want *leader = TAILQ_FIRST(&program->waiting);
	struct call *step = program->step =
		calls_add_step(leader->connection, leader->source, STEP_COMPILE, hear, program);
	struct ask *ask = &step->request.ask;

	ask->timeout_ms = ask->compile_timeout_ms;
	ask->cpu_limit_ms = ask->memory_mb = ask->patch = 0;
	*ask->database = *ask->database_path = '\0';
	FORMAT(ask->language, "%s", leader->outline.language);
	if (leader->outline.compiled) {
		frame_add(&step->request.patterns, FRAME_FETCH, CODE_DIR "/**", NULL, 0);
		frame_add(&step->request.patterns, FRAME_FETCH, CODE_DIR "/**/.*", NULL, 0);
	}
	calls_ask(step);
}

void program_want(struct want *want)
{
	/* Nothing here can tell whether a workspace has changed. */
	bool shared = !*want->source->ask.workspace && !*want->source->ask.mounts;
	uint8_t key[SHA256_DIGEST_LENGTH];

	drop_outdated(&want->outline);
	make_key(want, key);
	struct program *program = shared ? tree_find(key, &by_key, compare_keys) : NULL;
	if (!program) {
		program = must(calloc(1, sizeof(*program)));
		memcpy(program->key, key, sizeof(key));
		program->outline = want->outline;
		TAILQ_INIT(&program->waiting);
		program->listed = shared;
		if (shared)
			must(tsearch(program, &by_key, compare_keys));
		total_bytes += sizeof(*program);
	}
	SET_LISTED(&unused, program, link, false);
	program->holders++;
	want->program = program;
	want->cached = program->result.iov_len;
	if (want->cached) {
		want->done(want, NULL);
		return;
	}
	SET_LISTED(&program->waiting, want, link, true);
	if (!program->step)
		start(program);
}

void program_release(struct want *want)
{
	struct program *program = want->program;

	if (!program)
		return;
	bool led = program->step && want == TAILQ_FIRST(&program->waiting);
	SET_LISTED(&program->waiting, want, link, false);
	want->program = NULL;
	if (led) {
		calls_abandon(program->step);
		program->step = NULL;
	}
	if (led && !TAILQ_EMPTY(&program->waiting))
		start(program);
	let_go(program);
}

void program_give(const struct program *program, struct call *call)
{
	const struct buffer frames = { program->frames.iov_base, .size = program->frames.iov_len };
	struct frame frame;

	call->parcels[PARCEL_PROGRAM] = program->frames;
	call->request.ask.step = STEP_RUN;
	call->request.ask.follows = true;
	for (size_t at = 0; frame_next(&frames, &at, &frame);)
		call->request.ask.program_bytes += frame.size;
}
