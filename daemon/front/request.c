#include "front/request.h"

#include "front/front.h"
#include "front/values.h"
#include "policy/spelling.h"

static const char *const op_names[OPS] = { "exec",       "info",         "policy",
					   "status",     "session_list", "session_close",
					   "run_cancel", "cancel",       "stdin" };

#define EXEC (1U << OP_EXEC)
#define STDIN (1U << OP_STDIN)
#define CASE (1U << PART_CASE)
#define CHECKER (1U << PART_CHECKER)
#define AT(member) offsetof(struct request, member)

/* The fields that go no further than here, or to the run. The rest are in ask_fields. */
static const struct field own_fields[] = {
	{ "op", FIELD_DERIVED, .ops = ~(CASE | CHECKER) },
	{ "id", FIELD_DERIVED, .ops = ~(CASE | CHECKER) },
	{ "code", FIELD_TEXT, .ops = EXEC | CHECKER, AT(code) },
	{ "stdin", FIELD_TEXT, .ops = EXEC | CASE, AT(stdin_data) },
	{ "stdin_base64", FIELD_BASE64, .ops = EXEC | CASE, AT(stdin_data) },
	{ "stdin_open", FIELD_FLAG, .ops = EXEC, AT(stdin_open) },
	{ "args", FIELD_ARGS, .ops = EXEC | CASE },
	{ "env", FIELD_ENV, .ops = EXEC },
	{ "stream", FIELD_FLAG, .ops = EXEC, AT(stream) },
	{ "files", FIELD_FILES, .ops = EXEC | CHECKER },
	{ "fetch", FIELD_FETCH, .ops = EXEC },
	{ "list_files", FIELD_FLAG, .ops = EXEC, AT(list_files) },
	{ "input", FIELD_INPUT, .ops = EXEC },
	{ "buffered", FIELD_JSON, .ops = EXEC, AT(given.buffered) },
	{ "patch", FIELD_FLAG, .ops = EXEC, AT(ask.patch) },
	{ "recover", FIELD_FLAG, .ops = EXEC, AT(ask.recover) },
	{ "background", FIELD_FLAG, .ops = EXEC, AT(ask.background) },
	{ "beside_files", FIELD_FLAG, .ops = EXEC, AT(beside_files) },
	{ "cases", FIELD_JSON, .ops = EXEC, AT(given.cases) },
	{ "compare", FIELD_JSON, .ops = EXEC, AT(given.compare) },
	{ "tolerance", FIELD_JSON, .ops = EXEC, AT(given.tolerance) },
	{ "checker", FIELD_JSON, .ops = EXEC, AT(given.checker) },
	{ "stop_on_failure", FIELD_FLAG, .ops = EXEC, AT(stop_on_failure) },
	{ "all", FIELD_FLAG, .ops = 1U << OP_SESSION_LIST, AT(ask.all) },
	{ "run", FIELD_COUNT, .ops = 1U << OP_RUN_CANCEL, AT(ask.run) },
	{ "expected", FIELD_TEXT, .ops = CASE, AT(expected) },
	{ "expected_base64", FIELD_BASE64, .ops = CASE, AT(expected) },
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

/*
 * Reads the object once. The id is taken even after a fault, so that the error can carry it.
 * Only a field of one of `kinds` is suggested for an unknown one.
 */
static int collect(struct json object, unsigned kinds, struct json *values, struct refusal *why)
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
			if (fields[i]->ops & kinds)
				spelling_consider(&nearest, name.data, fields[i]->name);
		r = refuse(why, BAD_REQUEST, "unknown field '%.*s'%s", (int)MIN(key.size - 2, 80),
			   key.text + 1, spelling_hint(&nearest));
	}
	return r;
}

/* `kind` is an op, or a part of a request. */
static int parse_fields(const struct json *values, unsigned kind, struct request *request,
			struct refusal *why)
{
	for (size_t i = 0; fields[i]; i++) {
		const struct field *field = fields[i];

		if (json_type(values[i]) == JSON_NULL)
			continue;
		if (!(field->ops & 1U << kind) && kind < OPS)
			return refuse(why, BAD_REQUEST, "op '%s' has no field '%s'", op_names[kind],
				      field->name);
		if (!(field->ops & 1U << kind))
			return refuse(why, BAD_REQUEST, "it has no field '%s'", field->name);
		if (field->type == FIELD_BASE64 && json_type(values[i - 1]) != JSON_NULL)
			return refuse(why, BAD_REQUEST, "give %s or %s, not both",
				      fields[i - 1]->name, field->name);
		request->has_expected |= field->ops == CASE;
		TRY(values_parse(field, values[i], request, why));
	}
	return 0;
}

static int finish_exec(struct request *request, struct refusal *why)
{
	struct json buffered = request->given.buffered;

	if (!*request->ask.language || !request->code.data)
		return refuse(why, BAD_REQUEST, "%s is missing",
			      request->code.data ? "language" : "code");
	if (buffered.text && json_type(buffered) != JSON_BOOL)
		return refuse(why, BAD_REQUEST, "buffered must be true or false");
	request->buffered =
		buffered.text ? json_is_true(buffered) : request->given.cases.text != NULL;
	request->ask.uses_system = request->stdin_data.size || request->fields.size ||
				   request->files.size || request->patterns.size ||
				   request->given.cases.text;
	code_prepare(&request->code, &request->ask);
	return 0;
}

int request_parse_part(struct json object, enum part part, struct request *request,
		       struct refusal *why)
{
	struct json values[COUNT(fields)] = { 0 };

	if (json_type(object) != JSON_OBJECT)
		return refuse(why, BAD_REQUEST, "it must be an object");
	TRY(collect(object, 1U << part, values, why));
	TRY(parse_fields(values, part, request, why));
	return part == PART_CHECKER ? finish_exec(request, why) : 0;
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
	int r = collect(object, ~(CASE | CHECKER), values, why);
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
				      "session_close, run_cancel, cancel or stdin");
	TRY(parse_fields(values, request->op, request, why));

	if (!request->id && (request->op >= OP_CANCEL || request->stdin_open))
		return refuse(why, BAD_REQUEST, "%s needs an id",
			      request->stdin_open ? "stdin_open" : op_names[request->op]);
	if (request->op == OP_SESSION_CLOSE && !*request->ask.session)
		return refuse(why, BAD_REQUEST, "session is missing");
	if (request->op == OP_RUN_CANCEL && !request->ask.run)
		return refuse(why, BAD_REQUEST, "run is missing");
	if (request->ask.all && *request->ask.user)
		return refuse(why, BAD_REQUEST, "give all or user, not both");
	return request->op == OP_EXEC ? finish_exec(request, why) : 0;
}

size_t request_bytes(const struct request *request)
{
	return request->code.capacity + request->input.capacity + request->stdin_data.capacity +
	       request->expected.capacity + request->fields.capacity + request->files.capacity +
	       request->patterns.capacity;
}

void request_free(struct request *request)
{
	free(request->id);
	buffer_free(&request->code);
	buffer_free(&request->input);
	buffer_free(&request->stdin_data);
	buffer_free(&request->expected);
	buffer_free(&request->fields);
	buffer_free(&request->files);
	buffer_free(&request->patterns);
}
