#include "front/request.h"

#include <ctype.h>
#include <inttypes.h>

#include "front/front.h"
#include "policy/spelling.h"

/* Well within what execve() takes, as a runner may have to start its interpreter afresh. */
#define MAX_WORD (127 * KIB)
#define MAX_WORDS MIB
#define MAX_PATTERNS 1000

static const char *const op_names[OPS] = { "exec",         "info",          "policy", "status",
					   "session_list", "session_close", "cancel", "stdin" };

struct parser {
	struct request *request;
	const struct field *field;
	struct refusal *why;
};

#define TARGET(parser) ((void *)((char *)(parser)->request + (parser)->field->offset))

static int wrong(struct parser *parser, const char *expected)
{
	return refuse(parser->why, BAD_REQUEST, "%s must be %s", parser->field->name, expected);
}

static int add_text(struct parser *parser, struct json value, struct buffer *out, const char *shape)
{
	size_t before = out->size;
	int r = json_string(value, out);

	if (r < 0)
		return wrong(parser,
			     r == -EILSEQ ? "valid Unicode, but has half a surrogate pair" : shape);
	if (!memchr(out->data + before, '\0', out->size - before))
		return 0;
	return refuse(parser->why, BAD_REQUEST, "%s holds a NUL character%s", parser->field->name,
		      out == &parser->request->stdin_data ? "; send such bytes in base64" : "");
}

static int parse_text(struct parser *parser, struct json value)
{
	return add_text(parser, value, TARGET(parser), "a string");
}

static int parse_base64(struct parser *parser, struct json value)
{
	return json_base64(value, TARGET(parser)) < 0 ? wrong(parser, "a string of base64") : 0;
}

static int parse_name(struct parser *parser, struct json value)
{
	auto_buffer struct buffer text = { 0 };
	char *name = TARGET(parser);

	TRY(add_text(parser, value, &text, "a string"));
	if (text.size == 0 || text.size >= NAME_SIZE)
		return wrong(parser, "a name of 1 to 63 bytes");
	for (size_t i = 0; i < text.size; i++)
		name[i] = (char)tolower((unsigned char)text.data[i]);
	return 0;
}

static int parse_count(struct parser *parser, struct json value)
{
	int64_t number;

	if (json_integer(value, &number) < 0 || number < 1)
		return wrong(parser, "a whole number, from 1 to the tier's ceiling");
	*(uint64_t *)TARGET(parser) = (uint64_t)number;
	return 0;
}

static int parse_flag(struct parser *parser, struct json value)
{
	*(bool *)TARGET(parser) = json_is_true(value);
	return json_type(value) == JSON_BOOL ? 0 : wrong(parser, "true or false");
}

static int parse_input(struct parser *parser, struct json value)
{
	buffer_add(&parser->request->input, value.text, value.size);
	parser->request->ask.has_input = true;
	return 0;
}

static int parse_workspace(struct parser *parser, struct json value)
{
	auto_buffer struct buffer text = { 0 }, clean = { 0 };
	char *state;

	TRY(add_text(parser, value, &text, "a string"));
	if (*text.data != '/')
		return wrong(parser, "an absolute path");
	for (char *part = strtok_r(text.data, "/", &state); part;
	     part = strtok_r(NULL, "/", &state))
		if (!same(part, "."))
			buffer_printf(&clean, "/%s", part);
	if (clean.size >= WORKSPACE_SIZE)
		return refuse(parser->why, TOO_LARGE, "workspace is longer than %d bytes",
			      WORKSPACE_SIZE - 1);
	FORMAT(parser->request->ask.workspace, "%s", clean.size ? clean.data : "/");
	return 0;
}

static int parse_database(struct parser *parser, struct json value)
{
	auto_buffer struct buffer path = { 0 };

	TRY(add_text(parser, value, &path, "a string"));
	if (!strchr(path.data, '/'))
		return parse_name(parser, value);
	FORMAT(parser->request->ask.database_path, "%s", path.data);
	return path.size < WORKSPACE_SIZE ? 0 : wrong(parser, "shorter than 1024 bytes");
}

static int parse_session(struct parser *parser, struct json value)
{
	auto_buffer struct buffer name = { 0 };

	TRY(add_text(parser, value, &name, "a string"));
	FORMAT(parser->request->ask.session, "%s", name.data);
	return spelling_is_name(name.data) ? 0 : wrong(parser, "a name of " SPELLING_OF_NAMES);
}

static int end_word(struct parser *parser, size_t start)
{
	struct buffer *words = &parser->request->fields;

	buffer_add(words, "", 1);
	if (words->size - start <= MAX_WORD && words->size <= MAX_WORDS)
		return 0;
	return refuse(
		parser->why, TOO_LARGE,
		"args and env hold at most 127 KiB each and 1 MiB in all; use stdin or files");
}

/* The kernel counts a pointer for each word too. */
static int count_word(struct parser *parser, size_t *count, size_t most)
{
	if (++*count <= most)
		return 0;
	return refuse(parser->why, TOO_LARGE, "%s has more than %zu entries", parser->field->name,
		      most);
}

static int parse_args(struct parser *parser, struct json list)
{
	struct buffer *words = &parser->request->fields;
	size_t count = 0;

	if (json_type(list) != JSON_ARRAY)
		return wrong(parser, "an array of strings");
	for (struct json value = { 0 }; json_next(list, NULL, &value);) {
		size_t start = words->size;

		TRY(count_word(parser, &count, 10000));
		buffer_puts(words, "A");
		TRY(add_text(parser, value, words, "an array of strings"));
		TRY(end_word(parser, start));
	}
	return 0;
}

static int parse_env(struct parser *parser, struct json object)
{
	struct buffer *words = &parser->request->fields;
	size_t count = 0, starts[1000];

	if (json_type(object) != JSON_OBJECT)
		return wrong(parser, "an object of strings");
	for (struct json key, value = { 0 }; json_next(object, &key, &value);) {
		size_t start = words->size;

		TRY(count_word(parser, &count, COUNT(starts)));
		starts[count - 1] = start;
		buffer_puts(words, "E");
		TRY(add_text(parser, key, words, "an object of strings"));
		if (words->size == start + 1 || strchr(words->data + start, '='))
			return wrong(parser, "keyed by names that are not empty and have no =");
		buffer_puts(words, "=");
		for (size_t i = 0; i < count - 1; i++)
			if (starts_with(words->data + starts[i], words->data + start))
				return refuse(parser->why, BAD_REQUEST, "env has %.80s twice",
					      words->data + start + 1);
		TRY(add_text(parser, value, words, "an object of strings"));
		TRY(end_word(parser, start));
	}
	return 0;
}

static int take_path(struct parser *parser, struct json value, struct buffer *path)
{
	TRY(add_text(parser, value, path, "an array of strings"));
	while (path->size > 2 && starts_with(path->data, "./"))
		buffer_consume(path, 2);
	if (path->size > MAX_FILE_NAME)
		return refuse(parser->why, TOO_LARGE, "%s: a path is longer than %d bytes",
			      parser->field->name, MAX_FILE_NAME);
	if (path_is_plain(path->data))
		return 0;
	return refuse(parser->why, BAD_REQUEST, "%s: '%.200s' must be a relative path without ..",
		      parser->field->name, path->data);
}

static int parse_files(struct parser *parser, struct json object)
{
	struct ask *ask = &parser->request->ask;
	size_t count = 0;

	if (json_type(object) != JSON_OBJECT)
		return wrong(parser, "an object of base64 strings");
	for (struct json key, value = { 0 }; json_next(object, &key, &value);) {
		auto_buffer struct buffer path = { 0 }, data = { 0 };

		TRY(count_word(parser, &count, 10000));
		TRY(take_path(parser, key, &path));
		if (json_base64(value, &data) < 0)
			return refuse(parser->why, BAD_REQUEST,
				      "files: '%.200s' must be a string of base64", path.data);
		frame_add(&parser->request->frames, FRAME_FILE, path.data, data.data, data.size);
		ask->file_count++;
		ask->file_bytes += data.size;
	}
	return 0;
}

static int parse_fetch(struct parser *parser, struct json list)
{
	size_t count = 0;

	if (json_type(list) != JSON_ARRAY)
		return wrong(parser, "an array of strings");
	for (struct json value = { 0 }; json_next(list, NULL, &value);) {
		auto_buffer struct buffer pattern = { 0 };

		TRY(count_word(parser, &count, MAX_PATTERNS));
		TRY(take_path(parser, value, &pattern));
		frame_add(&parser->request->frames, FRAME_FETCH, pattern.data, NULL, 0);
	}
	parser->request->fetches = true;
	return 0;
}

static int (*const parsers[FIELD_TYPES])(struct parser *parser, struct json value) = {
	[FIELD_COUNT] = parse_count,       [FIELD_NAME] = parse_name,
	[FIELD_SESSION] = parse_session,   [FIELD_WORKSPACE] = parse_workspace,
	[FIELD_DATABASE] = parse_database, [FIELD_TEXT] = parse_text,
	[FIELD_BASE64] = parse_base64,     [FIELD_FLAG] = parse_flag,
	[FIELD_INPUT] = parse_input,       [FIELD_ARGS] = parse_args,
	[FIELD_ENV] = parse_env,           [FIELD_FILES] = parse_files,
	[FIELD_FETCH] = parse_fetch,
};

#define EXEC (1U << OP_EXEC)
#define STDIN (1U << OP_STDIN)
#define AT(member) offsetof(struct request, member)

/* The fields that go no further than here, or to the run. The rest are in ask_fields. */
static const struct field own_fields[] = {
	{ "op", FIELD_DERIVED, .ops = ~0U },
	{ "id", FIELD_DERIVED, .ops = ~0U },
	{ "code", FIELD_TEXT, .ops = EXEC, AT(code) },
	{ "stdin", FIELD_TEXT, .ops = EXEC, AT(stdin_data) },
	{ "stdin_base64", FIELD_BASE64, .ops = EXEC, AT(stdin_data) },
	{ "stdin_open", FIELD_FLAG, .ops = EXEC, AT(stdin_open) },
	{ "args", FIELD_ARGS, .ops = EXEC },
	{ "env", FIELD_ENV, .ops = EXEC },
	{ "stream", FIELD_FLAG, .ops = EXEC, AT(stream) },
	{ "files", FIELD_FILES, .ops = EXEC },
	{ "fetch", FIELD_FETCH, .ops = EXEC },
	{ "input", FIELD_INPUT, .ops = EXEC },
	{ "data", FIELD_TEXT, .ops = STDIN, AT(stdin_data) },
	{ "data_base64", FIELD_BASE64, .ops = STDIN, AT(stdin_data) },
	{ "eof", FIELD_FLAG, .ops = STDIN, AT(eof) },
};

/* All that a request may have, and then NULL. The ask's come early, for a refusal's record. */
static const struct field *fields[COUNT(own_fields) + MAX_ASK_FIELDS];

__attribute__((constructor)) static void list_fields(void)
{
	size_t count = 0, own = 0;

	while (own_fields[own].type == FIELD_DERIVED)
		fields[count++] = &own_fields[own++];
	FOR_EACH_FIELD(field)
		if (field->ops)
			fields[count++] = field;
	while (own < COUNT(own_fields))
		fields[count++] = &own_fields[own++];
}

char *request_id(struct json value)
{
	bool integer = json_type(value) == JSON_NUMBER;

	for (size_t i = 0; integer && i < value.size; i++)
		integer = !strchr(".eE", value.text[i]);
	if (!value.text || value.size > MAX_ID || (!integer && json_type(value) != JSON_STRING))
		return NULL;
	return must(strndup(value.text, value.size));
}

/* Reads the object once. The id is taken even after a fault, so that the error can carry it. */
static int collect(struct json object, struct json *values, struct refusal *why)
{
	int r = 0;

	for (struct json key, value = { 0 }; json_next(object, &key, &value);) {
		auto_buffer struct buffer name = { 0 };
		struct spelling nearest = { 0 };
		size_t i = 0;

		if (r < 0 && (values[1].text || !json_equals(key, "id")))
			continue;
		bool plain = json_string(key, &name) == 0 && strlen(name.data) == name.size;
		while (plain && fields[i] && !same(name.data, fields[i]->name))
			i++;
		if (plain && fields[i]) {
			if (values[i].text)
				r = refuse(why, BAD_REQUEST, "the field '%s' is given twice",
					   name.data);
			values[i] = value;
			continue;
		}
		for (i = 0; plain && name.size < NAME_SIZE && fields[i]; i++)
			spelling_consider(&nearest, name.data, fields[i]->name);
		r = refuse(why, BAD_REQUEST, "unknown field '%.*s'%s", (int)MIN(key.size - 2, 80),
			   key.text + 1, spelling_hint(&nearest));
	}
	return r;
}

static int parse_fields(const struct json *values, struct request *request, struct refusal *why)
{
	struct parser parser = { request, NULL, why };
	bool has_stdin = false;

	for (size_t i = 0; fields[i]; i++) {
		parser.field = fields[i];
		if (json_type(values[i]) == JSON_NULL || !parsers[fields[i]->type])
			continue;
		if (!(fields[i]->ops & 1U << request->op))
			return refuse(why, BAD_REQUEST, "op '%s' has no field '%s'",
				      op_names[request->op], fields[i]->name);
		if (fields[i]->offset == AT(stdin_data) && has_stdin)
			return refuse(why, BAD_REQUEST, "give %s or %s, not both",
				      fields[i - 1]->name, fields[i]->name);
		has_stdin |= fields[i]->offset == AT(stdin_data);
		TRY(parsers[fields[i]->type](&parser, values[i]));
	}
	return 0;
}

int request_parse(const char *line, size_t size, struct request *request, struct refusal *why)
{
	struct json object, values[COUNT(fields)] = { 0 };
	struct json_fault fault;

	if (json_parse(line, size, &object, &fault) < 0)
		return refuse(why, BAD_REQUEST, "the line is not JSON: %s, at byte %zu", fault.why,
			      fault.offset);
	if (json_type(object) != JSON_OBJECT)
		return refuse(why, BAD_REQUEST, "a request must be a JSON object");
	int r = collect(object, values, why);
	struct json op = values[0], id = values[1];
	request->id = request_id(id);
	TRY(r);
	if (!request->id && json_type(id) != JSON_NULL)
		return refuse(why, BAD_REQUEST,
			      "id must be a string or an integer, of at most %d bytes", MAX_ID);
	while (json_type(op) != JSON_NULL && !json_equals(op, op_names[request->op]))
		if (++request->op == OPS)
			return refuse(why, BAD_REQUEST,
				      "op must be exec, info, policy, status, session_list, "
				      "session_close, cancel or stdin");
	TRY(parse_fields(values, request, why));

	if (!request->id && (request->op >= OP_CANCEL || request->stdin_open))
		return refuse(why, BAD_REQUEST, "%s needs an id",
			      request->stdin_open ? "stdin_open" : op_names[request->op]);
	if (request->op == OP_SESSION_CLOSE && !*request->ask.session)
		return refuse(why, BAD_REQUEST, "session is missing");
	if (request->op != OP_EXEC)
		return 0;
	if (!*request->ask.language || !request->code.data)
		return refuse(why, BAD_REQUEST, "%s is missing",
			      request->code.data ? "language" : "code");
	request->ask.uses_system =
		request->stdin_data.size || request->fields.size || request->frames.size;
	code_prepare(&request->code, &request->ask);
	return 0;
}

size_t request_bytes(const struct request *request)
{
	return request->code.capacity + request->input.capacity + request->stdin_data.capacity +
	       request->fields.capacity + request->frames.capacity;
}

void request_free(struct request *request)
{
	free(request->id);
	buffer_free(&request->code);
	buffer_free(&request->input);
	buffer_free(&request->stdin_data);

	buffer_free(&request->fields);
	buffer_free(&request->frames);
}
