#include "front/values.h"

#include <ctype.h>

#include "policy/spelling.h"

/* Well within what execve() takes, as a runner may have to start its interpreter afresh. */
#define MAX_WORD (127 * KIB)
#define MAX_WORDS MIB
#define MAX_PATTERNS 1000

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
		      out == &parser->request->stdin_data || out == &parser->request->expected
			      ? "; send such bytes in base64"
			      : "");
}

static int count_word(struct parser *parser, size_t *count, size_t most)
{
	if (++*count <= most)
		return 0;
	return refuse(parser->why, TOO_LARGE, "%s has more than %zu entries", parser->field->name,
		      most);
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
		return wrong(parser, parser->field->unit
					     ? "a whole number, from 1 to the tier's ceiling"
					     : "a whole number from 1 up");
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

/* Appends each part of a path that is not ".", after a slash. */
static void add_parts(struct buffer *clean, char *path)
{
	for (const char *part; (part = strtok_r(path, "/", &path));)
		if (!same(part, "."))
			buffer_printf(clean, "/%s", part);
}

static int take_directory(struct parser *parser, struct json value, const char *shape, char *into)
{
	auto_buffer struct buffer text = { 0 }, clean = { 0 };

	TRY(add_text(parser, value, &text, shape));
	if (*text.data != '/')
		return wrong(parser, shape);
	add_parts(&clean, text.data);
	if (clean.size >= WORKSPACE_SIZE)
		return refuse(parser->why, TOO_LARGE, "%s is longer than %d bytes",
			      parser->field->name, WORKSPACE_SIZE - 1);
	format_into(into, WORKSPACE_SIZE, "%s", clean.size ? clean.data : "/");
	return 0;
}

static int parse_workspace(struct parser *parser, struct json value)
{
	return take_directory(parser, value,
			      json_type(value) == JSON_STRING ? "an absolute path" : "a string",
			      TARGET(parser));
}

static int parse_cwd(struct parser *parser, struct json value)
{
	auto_buffer struct buffer text = { 0 }, clean = { 0 };

	TRY(add_text(parser, value, &text, "a string"));
	bool absolute = *text.data == '/';
	add_parts(&clean, text.data);
	if (absolute || clean.size > WORKSPACE_SIZE ||
	    (clean.size && !path_is_plain(clean.data + 1)))
		return wrong(parser,
			     "relative to the workspace, without .., and shorter than 1024 bytes");
	FORMAT(parser->request->ask.cwd, "%s", clean.size ? clean.data + 1 : "");
	return 0;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Sorted, so that a session's later calls may give them in any order. */
static int parse_mounts(struct parser *parser, struct json list)
{
	static const char shape[] = "an array of absolute paths, with no line break in any";
	auto_buffer struct buffer all = { 0 };
	char paths[MAX_MOUNTS][WORKSPACE_SIZE];
	size_t count = 0;

	if (json_type(list) != JSON_ARRAY)
		return wrong(parser, shape);
	for (struct json value = { 0 }; json_next(list, NULL, &value);) {
		TRY(count_word(parser, &count, MAX_MOUNTS));
		TRY(take_directory(parser, value, shape, paths[count - 1]));
		if (strchr(paths[count - 1], '\n'))
			return wrong(parser, shape);
	}
	qsort(paths, count, sizeof(*paths), compare_texts);
	for (size_t i = 0; i < count; i++)
		if (i == 0 || !same(paths[i], paths[i - 1]))
			buffer_printf(&all, "%s\n", paths[i]);
	if (all.size >= MOUNTS_SIZE)
		return refuse(parser->why, TOO_LARGE, "mounts are longer than %d bytes in all",
			      MOUNTS_SIZE - 1);
	FORMAT(parser->request->ask.mounts, "%s", all.data ?: "");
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
	format_into(TARGET(parser), NAME_SIZE, "%s", name.data);
	return spelling_is_name(name.data) ? 0 : wrong(parser, "a name of " SPELLING_OF_NAMES);
}

static int parse_user(struct parser *parser, struct json value)
{
	static const char shape[] = "a uid, or a name of 1 to 63 bytes";
	auto_buffer struct buffer name = { 0 };
	int64_t uid;

	if (json_integer(value, &uid) == 0 && uid >= 0)
		buffer_puts(&name, DECIMAL(uid));
	else
		TRY(add_text(parser, value, &name, shape));
	format_into(TARGET(parser), NAME_SIZE, "%s", name.data);
	return name.size && name.size < NAME_SIZE ? 0 : wrong(parser, shape);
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
	if (frame_name_is_usable(path->data))
		return 0;
	return refuse(parser->why, BAD_REQUEST,
		      "%s: '%.200s' must be a relative path without .., or lie in scratch space "
		      "such as /tmp",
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
		frame_add(&parser->request->files, FRAME_FILE, path.data, data.data, data.size);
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
		frame_add(&parser->request->patterns, FRAME_FETCH, pattern.data, NULL, 0);
	}
	parser->request->fetches = true;
	return 0;
}

static int parse_json(struct parser *parser, struct json value)
{
	*(struct json *)TARGET(parser) = value;
	return 0;
}

static int (*const parsers[FIELD_TYPES])(struct parser *parser, struct json value) = {
	[FIELD_COUNT] = parse_count,       [FIELD_NAME] = parse_name,
	[FIELD_SESSION] = parse_session,   [FIELD_WORKSPACE] = parse_workspace,
	[FIELD_DATABASE] = parse_database, [FIELD_TEXT] = parse_text,
	[FIELD_BASE64] = parse_base64,     [FIELD_FLAG] = parse_flag,
	[FIELD_INPUT] = parse_input,       [FIELD_ARGS] = parse_args,
	[FIELD_ENV] = parse_env,           [FIELD_FILES] = parse_files,
	[FIELD_FETCH] = parse_fetch,       [FIELD_JSON] = parse_json,
	[FIELD_CWD] = parse_cwd,           [FIELD_MOUNTS] = parse_mounts,
	[FIELD_USER] = parse_user,
};

int values_parse(const struct field *field, struct json value, struct request *request,
		 struct refusal *why)
{
	struct parser parser = { request, field, why };

	return parsers[field->type] ? parsers[field->type](&parser, value) : 0;
}
