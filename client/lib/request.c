#include "lib/request.h"

#include <fcntl.h>
#include <unistr.h>

#include "base/json_write.h"
#include "base/units.h"
#include "lib/reply.h"
#include "lib/screen.h"
#include "lib/windows.h"

static bool is_stdin(const char *path)
{
	return !path || same(path, "-");
}

static const char *source_name(const char *path)
{
	return is_stdin(path) ? "stdin" : path;
}

int source_open(const char *path)
{
	int fd = is_stdin(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		die("open %s: %s", source_name(path), strerror(errno));
	return fd;
}

void source_read(const char *path, size_t most, struct buffer *data)
{
	static bool stdin_is_spent;
	auto_close int fd = source_open(path);
	int n;

	if (is_stdin(path) && stdin_is_spent)
		die("stdin cannot supply two things; name a file for one of them");
	stdin_is_spent |= is_stdin(path);
	while ((n = buffer_read(data, fd, 64 * KIB)) > 0)
		if (data->size > most)
			die("%s is larger than the %s that a request can hold; --workspace has no "
			    "such limit",
			    source_name(path), size_text(CONNECTION_MAX_LINE).text);
	if (n < 0)
		die("read %s: %s", source_name(path), strerror(-n));
	buffer_puts(data, "");
}

static size_t line_at(const char *text, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n';
	return line;
}

void source_read_text(const char *path, struct buffer *text)
{
	source_read(path, CONNECTION_MAX_LINE, text);
	windows_to_unix(text);

	const char *invalid = (const char *)u8_check((uint8_t *)text->data, text->size);
	if (invalid)
		die("%s, line %zu: this is not UTF-8; save it as UTF-8", source_name(path),
		    line_at(text->data, (size_t)(invalid - text->data)));
}

const char *source_extension(const char *path)
{
	const char *dot = path ? strrchr(basename(path), '.') : NULL;

	return dot && dot[1] ? dot : NULL;
}

void source_drop_mark(struct buffer *text)
{
	if (text->size && starts_with(text->data, "\uFEFF"))
		buffer_consume(text, strlen("\uFEFF"));
}

/* The JSON writer would replace such bytes, and so run something other than what was typed. */
static const char *checked(const char *text)
{
	if (u8_check((const uint8_t *)text, strlen(text)))
		die("'%.200s' is not UTF-8", text);
	return text;
}

void request_add_text(struct buffer *request, const char *key, const char *text)
{
	if (text)
		json_add_text(request, key, checked(text));
}

static void add_limit(struct buffer *request, const struct limit *limit, const char *text)
{
	uint64_t amount;

	if (!text)
		return;
	if (limit->unit->parse(text, &amount) < 0 || amount == 0)
		die("--%s %s: expected %s", limit->flag, text, limit->unit->expected);
	json_add_number(request, limit->field, amount);
}

static void add_input(struct buffer *request, const char *argument)
{
	auto_buffer struct buffer text = { 0 };
	bool from_file = argument[0] == '@';
	struct json_fault fault;
	struct json value;

	if (from_file)
		source_read_text(argument + 1, &text);
	else
		buffer_puts(&text, argument);
	source_drop_mark(&text);
	if (json_parse(text.data, text.size, &value, &fault) < 0)
		die("%s, line %zu: not JSON: %s", from_file ? source_name(argument + 1) : "--input",
		    line_at(text.data, fault.offset), fault.why);
	/* In valid JSON a line can end only between tokens. */
	for (char *at = text.data; (at = strpbrk(at, "\r\n"));)
		*at = ' ';
	json_key(request, "input");
	buffer_add(request, value.text, value.size);
}

static void add_argument(struct buffer *request, const char *word)
{
	request_add_text(request, NULL, word);
}

const char *request_pattern(const char *typed)
{
	return starts_with(typed, "./") ? typed + 2 : typed;
}

static void add_pattern(struct buffer *request, const char *pattern)
{
	const char *sent = request_pattern(pattern);

	if (!path_is_plain(sent + (pattern[0] == '/')))
		die("--fetch %s: a pattern is absolute or relative to $SNIP_FILES, with no '..'",
		    pattern);
	request_add_text(request, NULL, sent);
}

static void add_variable(struct buffer *request, const char *word)
{
	auto_free char *name = must(strndup(word, strcspn(word, "=")));
	const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : getenv(name);

	if (!value)
		die("--env %s: you have no such variable; write %s=VALUE", word, word);
	request_add_text(request, checked(name), value);
}

static void add_file(struct buffer *request, const char *word)
{
	auto_buffer struct buffer data = { 0 };
	/* A path such as year=2024/sales.csv is taken whole. */
	const char *equals = access(word, F_OK) == 0 ? NULL : strchr(word, '=');
	auto_free char *name =
		must(equals ? strndup(word, (size_t)(equals - word)) : strdup(basename(word)));

	source_read(equals ? equals + 1 : word, CONNECTION_MAX_LINE, &data);
	if (!path_is_plain(name))
		die("--file %s: a name is relative to $SNIP_FILES, with no '.' or '..' in it",
		    word);
	json_key(request, checked(name));
	json_put_base64(request, data.data, data.size);
	if (request->size > CONNECTION_MAX_LINE)
		die("--file %s: the files come to more than the %s that a request can hold, in "
		    "base64; --workspace has no such limit",
		    word, size_text(CONNECTION_MAX_LINE).text);
}

static void add_each(struct buffer *request, const char *key, const char brackets[2],
		     const struct words *words, void (*add)(struct buffer *, const char *))
{
	if (words->count == 0)
		return;
	json_key(request, key);
	buffer_add(request, &brackets[0], 1);
	for (size_t i = 0; i < words->count; i++)
		add(request, words->items[i]);
	buffer_add(request, &brackets[1], 1);
}

static bool sets(const struct words *variables, const char *assignment)
{
	size_t length = strcspn(assignment, "=");

	for (size_t i = 0; i < variables->count; i++)
		if (strcspn(variables->items[i], "=") == length &&
		    strncmp(variables->items[i], assignment, length) == 0)
			return true;
	return false;
}

void request_add_variables(struct buffer *request, const struct project *project,
			   const char *language, const char *tier, const struct words *own)
{
	struct words needed = { 0 }, all = { 0 };

	project_variables(project, language, tier, &needed);
	for (size_t i = 0; i < needed.count; i++)
		if (!sets(own, needed.items[i]))
			words_add(&all, needed.items[i]);
	for (size_t i = 0; i < own->count; i++)
		words_add(&all, own->items[i]);
	add_each(request, "env", "{}", &all, add_variable);
	free(needed.items);
	free(all.items);
}

void request_add_flags(struct buffer *request, const struct options *options,
		       const struct project *project)
{
	request_add_text(request, "language", options->lang);
	request_add_text(request, "tier", options->tier);
	project_add_fields(request, project);
	request_add_text(request, "session", options->session);
	request_add_text(request, "checkpoint", options->checkpoint);
	request_add_text(request, "restore", options->restore);
	if (options->recover)
		json_add_bool(request, "recover", true);
	if (options->background)
		json_add_bool(request, "background", true);
	request_add_text(request, "database", options->database);
	request_add_text(request, "format", options->format);
	for (size_t i = 0; i < limit_count; i++)
		add_limit(request, &limit_table[i], options->limits[i]);
	if (options->buffered)
		json_add_bool(request, "buffered", true);
	if (options->patch || options->apply)
		json_add_bool(request, "patch", true);
	if (options->input)
		add_input(request, options->input);
	add_each(request, "args", "[]", &options->args, add_argument);
	request_add_variables(request, project, options->lang, options->tier, &options->env);
	add_each(request, "fetch", "[]", &options->fetch, add_pattern);
	add_each(request, "files", "{}", &options->files, add_file);
}

int request_check(int result)
{
	struct buffer why = { 0 };

	if (result >= 0)
		return result;
	connection_explain(&why, result);
	die("%s", why.data);
}

void request_check_reply(struct json reply)
{
	struct json error = json_get(reply, "error");

	if (json_type(error) != JSON_NULL)
		die("%s (%s)", reply_label(error, "message").text, reply_label(error, "code").text);
}

struct json request_ask(const char *request, struct buffer *store)
{
	auto_connection struct connection connection = CONNECTION_CLOSED;
	struct json reply = { 0 };

	request_check(connection_open(&connection));
	request_check(connection_ask(&connection, request, store, &reply));
	return reply;
}

struct json request_info(struct buffer *store)
{
	struct json info = request_ask("{\"op\":\"info\"}", store);

	request_check_reply(info);
	return info;
}

struct json request_tier(struct json info, const char *name)
{
	const char *wanted = name ? name : "pure";
	struct json tier = info_tier(info, wanted);
	struct buffer held = { 0 };

	if (tier.text)
		return tier;
	FOR_EACH_ITEM(other, json_get(info, "tiers"))
		buffer_printf(&held, " %s", reply_label(other, "name").text);
	die("policy grants you no tier '%s'; you have:%s", wanted, held.size ? held.data : " none");
}
