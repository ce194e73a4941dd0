#include "http/fusion/files.h"

#include "base/json_write.h"
#include "lib/reply.h"
#include "wire/init.h"

#define MAX_FETCHED 1000
/* One file may be asked for under many spellings. Past this size of answer it is not repeated. */
#define MAX_REPEATED_BYTES (64 * MIB)
/* The original skips a file that has this in its name. */
#define IGNORED "IGNORE_THIS_FILE"

/* Where a run can write, and snipd fetches from. */
static const char *const scratch[] = { SCRATCH_PLACES };

/* Resolves `.`, `..` and doubled slashes. NULL if `name` is no string, or holds NUL. */
static char *plain_path(struct json name)
{
	auto_buffer struct buffer given = { 0 };

	if (json_string(name, &given) < 0 || strlen(given.data) != given.size)
		return NULL;

	bool relative = given.data[0] != '/';
	auto_free char *path = format("%s/%s", relative ? FILES_DIR : "", given.data);
	char *end = path;
	for (char *rest, *part = strtok_r(path, "/", &rest); part;
	     part = strtok_r(NULL, "/", &rest)) {
		size_t size = strlen(part);

		if (same(part, "..")) {
			end = memrchr(path, '/', (size_t)(end - path)) ?: path;
		} else if (!same(part, ".")) {
			*end++ = '/';
			end = (char *)memmove(end, part, size) + size;
		}
	}
	*end = '\0';
	if (relative && starts_with(path, FILES_DIR "/"))
		return format("%s", path + strlen(FILES_DIR "/"));
	return format("%s", *path ? path : "/");
}

static bool is_in_scratch(const char *path)
{
	for (size_t i = 0; i < COUNT(scratch); i++)
		if (path_within(path, scratch[i]) && !same(path, scratch[i]))
			return true;
	return path[0] != '/';
}

bool files_open_sent(struct exchange *exchange, struct buffer *request, const struct body *body)
{
	if (!body_allows(exchange, body, FILES))
		return false;
	json_add_raw(request, "files", "{");
	for (struct json name, content = { 0 }; json_next(body->values[FILES], &name, &content);) {
		auto_free char *path = plain_path(name);

		if (!path)
			return exchange_refuse(exchange, BAD_BODY, "bad_request",
					       "a name in 'files' is no path");
		if (json_type(content) == JSON_NULL || strstr(path, IGNORED))
			continue;
		if (!is_in_scratch(path))
			return exchange_refuse(exchange, BAD_BODY, "bad_request",
					       "'%.200s' in 'files' is not where a run can write: "
					       "use the working directory, /tmp or /mnt",
					       label_of(name).text);
		add_member(request, path, content);
	}
	return true;
}

static void add_pattern(struct buffer *request, const char *path)
{
	auto_buffer struct buffer pattern = { 0 };

	for (; *path; path++) {
		buffer_puts(&pattern, strchr("*?[\\", *path) ? "\\" : "");
		buffer_add(&pattern, path, 1);
	}
	json_add_text(request, NULL, pattern.data);
}

bool files_open_fetch(struct exchange *exchange, struct buffer *request, const struct body *body)
{
	size_t count = 0, left_out = 0;

	if (!body_allows(exchange, body, FETCH_FILES))
		return false;
	json_add_raw(request, "fetch", "[");
	FOR_EACH_ITEM(name, body->values[FETCH_FILES]) {
		auto_free char *path = plain_path(name);

		if (!path || ++count > MAX_FETCHED)
			return exchange_refuse(exchange, BAD_BODY, "bad_request",
					       "'fetch_files' must be an array of at most %d paths",
					       MAX_FETCHED);
		if (is_in_scratch(path) && strlen(path) <= MAX_FILE_NAME)
			add_pattern(request, path);
		else if (left_out++ == 0)
			exchange_note(exchange, "'%.200s' is left out: no run can write there",
				      label_of(name).text);
	}
	return true;
}

bool files_add_fetched(struct exchange *exchange, struct json fetched)
{
	struct json names[MAX_FETCHED];
	char *paths[MAX_FETCHED];
	struct buffer *out = &exchange->answer;
	size_t count = 0;
	bool whole = true;

	if (fetched.text) {
		FOR_EACH_ITEM(name, body_of(exchange).values[FETCH_FILES]) {
			names[count] = name;
			paths[count++] = must(plain_path(name));
		}
	}
	json_add_raw(out, "files", "{");
	for (struct json key, content = { 0 }; json_next(fetched, &key, &content);) {
		struct label path = label_of(key);
		size_t copies = 0;

		for (size_t i = 0; i < count; i++) {
			if (!same(paths[i], path.text))
				continue;
			if (copies++ && out->size > MAX_REPEATED_BYTES)
				whole = false;
			else
				add_member(out, label_of(names[i]).text, content);
		}
	}
	buffer_puts(out, "}");
	while (count)
		free(paths[--count]);
	return whole;
}
