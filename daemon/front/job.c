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

void job_compose(struct request *request, const struct terms *terms)
{
	const struct ask *ask = &request->ask;
	const char *directory = *terms->workspace ? terms->workspace : FILES_DIR;
	auto_buffer struct buffer job = { 0 };
	char file[sizeof(terms->code_file) + 32];

	add_field(&job, "C", directory);
	if (terms->session)
		FORMAT(file, "call-%" PRIu64 "%s", terms->call, strchr(terms->code_file, '.'));
	add_field(&job, "F" CODE_DIR "/", terms->session ? file : terms->code_file);
	/* The request's own variables come first, so that ours win. */
	buffer_add(&job, request->fields.data, request->fields.size);
	add_number(&job, "ESNIP_MEMORY_MB=", terms->memory_bytes / MIB);
	add_number(&job, "ESNIP_CPUS=", terms->cpus);
	add_number(&job, "ESNIP_MAX_OUTPUT=", terms->max_output);
	add_number(&job, "ESNIP_MAX_VALUE=", terms->max_value);
	if (*terms->workspace)
		add_field(&job, "ESNIP_WORKSPACE=", terms->workspace);
	if (*ask->format)
		add_field(&job, "ESNIP_FORMAT=", ask->format);
	if (*terms->database_name || *terms->database_path)
		add_database(&job, terms, directory);
	if (terms->wall)
		add_field(&job, "I", request->input.size ? request->input.data : "null");
	if (terms->wall || terms->session)
		add_field(&job, "S", request->code.data);
	else
		frame_add(&request->frames, FRAME_CODE, terms->code_file, request->code.data,
			  request->code.size);
	frame_add(&request->frames, FRAME_GO, "", job.data, job.size);
	buffer_free(&request->code);
	buffer_free(&request->input);
	buffer_free(&request->fields);
}
