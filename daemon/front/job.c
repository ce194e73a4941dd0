/* Composes what a runner is told. daemon/runners/README.md has the format. */
#include "front/call.h"

#include <ctype.h>
#include <inttypes.h>

static void add_field(struct buffer *job, const char *prefix, const char *text)
{
	buffer_puts(job, prefix);
	buffer_add(job, text, strlen(text) + 1);
}

static void add_number(struct buffer *job, const char *prefix, uint64_t number)
{
	char text[32];

	add_field(job, prefix, FORMAT(text, "%" PRIu64, number));
}

static void put_in_url(struct buffer *url, const char *text, const char *also_plain)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (isalnum(*at) || strchr("-._~", *at) || strchr(also_plain, *at))
			buffer_add(url, at, 1);
		else
			buffer_printf(url, "%%%02X", *at);
}

static void add_database(struct buffer *job, const struct terms *terms, const char *directory)
{
	auto_buffer struct buffer url = { 0 }, file = { 0 };
	const char *path = terms->database_path, *workspace = terms->workspace;
	bool writable = terms->database_writable;

	if (*terms->database_role) {
		buffer_puts(&url, "postgresql://");
		put_in_url(&url, terms->database_role, "");
		buffer_puts(&url, "@/");
		put_in_url(&url, terms->database_name, "");
		buffer_puts(&url, "?host=" DATABASE_DIR);
	} else {
		if (!*path)
			buffer_printf(&file, DATABASE_DIR "/%s", terms->database_name);
		else if (*path == '/')
			buffer_puts(&file, path);
		else
			buffer_printf(&file, "%s/%s", directory,
				      path + (starts_with(path, "./") ? 2 : 0));
		if (*path)
			writable = !*workspace || terms->workspace_writable ||
				   !path_within(file.data, workspace);
		add_field(job, "ESNIP_DATABASE=", file.data);
		buffer_printf(&url, "%s:///", terms->engine);
		put_in_url(&url, file.data, "/");
	}
	add_field(job, "ESNIP_DATABASE_URL=", url.data);
	add_field(job, "ESNIP_DATABASE_MODE=", writable ? "rw" : "ro");
}

/* `only` is a tag, or 0 for all. */
static void add_fields(struct buffer *job, const struct buffer *fields, char only)
{
	for (size_t at = 0; at < fields->size; at += strlen(fields->data + at) + 1)
		if (!only || fields->data[at] == only)
			add_field(job, "", fields->data + at);
}

static void add_settings(struct buffer *job, const struct request *source,
			 const struct terms *terms)
{
	add_number(job, "ESNIP_MEMORY_MB=", terms->memory_bytes / MIB);
	add_number(job, "ESNIP_CPUS=", terms->cpus);
	add_number(job, "ESNIP_MAX_OUTPUT=", terms->max_output);
	add_number(job, "ESNIP_MAX_VALUE=", terms->max_value);
	if (terms->stack_bytes)
		add_number(job, "ESNIP_STACK_MB=", howmany(terms->stack_bytes, MIB));
	if (*terms->workspace)
		add_field(job, "ESNIP_WORKSPACE=", terms->workspace);
	if (*terms->mounts)
		add_field(job, "ESNIP_MOUNTS=", terms->mounts);
	if (terms->recover)
		add_field(job, "K", "");
	if (terms->background)
		add_field(job, "ESNIP_BACKGROUND=", "1");
	if (*source->ask.checkpoint)
		add_field(job, "P", source->ask.checkpoint);
	if (*source->ask.restore)
		add_field(job, "B", source->ask.restore);
	if (*terms->workspace)
		add_field(job, "ESNIP_WORKSPACE_MODE=", terms->workspace_writable ? "rw" : "ro");
	if (terms->draft)
		add_field(job, "ESNIP_DRAFT=", "1");
	if (*source->ask.format)
		add_field(job, "ESNIP_FORMAT=", source->ask.format);
	if (source->is_checker)
		add_field(job, "ESNIP_CHECKER=", "1");
}

/* They are placed before a session goes back, and must outlast that. */
static void add_file_names(struct buffer *job, const struct buffer *files)
{
	struct frame frame;
	const char *name;

	for (size_t at = 0; (name = frame_next(files, &at, &frame));) {
		buffer_printf(job, "N%.*s", (int)frame.name_size, name);
		buffer_add(job, "", 1);
	}
}

static bool is_taken(const struct buffer *files, const char *file)
{
	size_t length = strlen(file);
	struct frame frame;
	const char *name;

	for (size_t at = 0; (name = frame_next(files, &at, &frame));)
		if (frame.name_size >= length && memcmp(name, file, length) == 0 &&
		    (frame.name_size == length || name[length] == '/'))
			return true;
	return false;
}

/* True if the files can join the code, which may take another name for that. */
static bool settle_beside(const struct request *source, struct terms *terms)
{
	char other[sizeof(terms->code_file)];

	if (!source->beside_files || terms->wall || terms->session || *terms->workspace)
		return false;
	if (terms->has_runner && is_taken(&source->files, terms->code_file))
		FORMAT(terms->code_file, "%s", FORMAT(other, "snippet_%s", terms->code_file));
	return !is_taken(&source->files, terms->code_file);
}

static struct iovec parcel_of(const struct buffer *buffer)
{
	return (struct iovec){ buffer->data, buffer->size };
}

void job_compose(struct call *call)
{
	static struct frame beside_frame = { .type = FRAME_BESIDE };
	struct request *own = &call->request;
	const struct request *source = call->source ?: own;
	struct terms *terms = &call->terms;
	enum ask_step step = own->ask.step;
	bool beside = step == STEP_WHOLE && settle_beside(source, terms);
	auto_free char *directory = !*terms->workspace ? format("%s", beside ? CODE_DIR : FILES_DIR)
						       : format("%s%s%s", terms->workspace,
								*terms->cwd ? "/" : "", terms->cwd);
	auto_buffer struct buffer job = { 0 };
	char file[sizeof(terms->code_file) + 32];

	add_field(&job, "C", directory);
	if (terms->session)
		FORMAT(file, "call-%" PRIu64 "%s", terms->call, strchr(terms->code_file, '.'));
	add_field(&job, "F" CODE_DIR "/", terms->session ? file : terms->code_file);
	/* The request's own variables come first, so that ours win. */
	if (call->source)
		add_fields(&job, &source->fields, step == STEP_COMPILE ? 'E' : 0);
	add_fields(&job, &own->fields, 0);
	add_settings(&job, source, terms);
	if (*own->ask.restore)
		add_file_names(&job, &own->files);
	if (source->buffered && step != STEP_COMPILE)
		add_field(&job, "ESNIP_BUFFERED=", "1");
	if (beside)
		add_field(&job, "ESNIP_FILES=", CODE_DIR);
	if (*terms->database_name || *terms->database_path)
		add_database(&job, terms, directory);
	if (terms->wall)
		add_field(&job, "I", source->input.size ? source->input.data : "null");

	buffer_add(&call->job, own->patterns.data, own->patterns.size);
	if (own->list_files)
		frame_add(&call->job, FRAME_UNFETCHED, "", NULL, 0);
	if (own->ask.patch)
		frame_add(&call->job, FRAME_PATCH, "", NULL, 0);
	if (terms->wall || terms->session)
		add_field(&job, "S", source->code.data);
	else if (step != STEP_RUN)
		frame_add(&call->job, FRAME_CODE, terms->code_file, source->code.data,
			  source->code.size);
	frame_add(&call->job, FRAME_GO, "", job.data, job.size);
	if (beside)
		call->parcels[PARCEL_BESIDE] =
			(struct iovec){ &beside_frame, sizeof(beside_frame) };
	if (call->source)
		call->parcels[PARCEL_SOURCE_FILES] = parcel_of(&source->files);
	call->parcels[PARCEL_OWN_FILES] = parcel_of(&own->files);
	call->parcels[PARCEL_JOB] = parcel_of(&call->job);
	buffer_free(&own->code);
	buffer_free(&own->input);
	buffer_free(&own->fields);
	buffer_free(&own->patterns);
}
