#include "mcp/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/paths.h"
#include "lib/reply.h"
#include "lib/screen.h"

#define LIST_BYTES 600

char *files_prepare(const char *typed)
{
	const char *home = getenv("HOME");
	/* No shell stands between a host's configuration and this. */
	auto_free char *dir = home && starts_with(typed, "~/") ? format("%s%s", home, typed + 1)
							       : format("%s", typed);
	auto_free char *inside = format("%s/.", dir);

	make_parents(inside);

	char *real = realpath(*dir ? inside : dir, NULL);
	if (!real || access(real, W_OK | X_OK) < 0)
		die("--out %s: %s", typed, strerror(errno));
	return real;
}

/* A list that ends with "..." once it is long. */
static void add_name(struct buffer *list, const char *name)
{
	if (list->size > LIST_BYTES)
		return;
	buffer_puts(list, list->size ? ", " : "");
	screen_quote(list, name);
	buffer_puts(list, list->size > LIST_BYTES ? ", ..." : "");
}

/* The folder is new and private, so nothing in it is a link, and nothing is replaced. */
static int save(const char *folder, const char *name, struct json base64)
{
	auto_buffer struct buffer data = { 0 };
	auto_free char *path = format("%s/%s", folder, name);

	if (!path_is_plain(name))
		return -EINVAL;
	TRY(json_base64(base64, &data));
	TRY(make_parents(path));

	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	TRY_SYS(fd);
	int r = write_all(fd, data.data, data.size);
	if (r == 0)
		r = or_errno(close(take_fd(&fd)));
	if (r < 0)
		unlink(path);
	return r;
}

static void save_all(const char *dir, struct json result, struct buffer *told)
{
	auto_buffer struct buffer saved = { 0 }, failed = { 0 };
	auto_free char *folder =
		format("%s/run-%" PRIu64 "-XXXXXX", dir, reply_number(result, "run"));
	int made = mkdtemp(folder) ? 0 : or_errno(-1), error = 0;

	for (struct json key, data = { 0 }; json_next(json_get(result, "files"), &key, &data);) {
		struct label name = label_of(key);
		const char *relative = name.text + (*name.text == '/');
		int r = made ?: save(folder, relative, data);

		add_name(r < 0 ? &failed : &saved, relative);
		error = error ?: r;
	}
	if (saved.size)
		buffer_printf(told, "Saved for the user in %s: %s\n", folder, saved.data);
	if (failed.size)
		buffer_printf(told, "NOT saved in %s (%s): %s\n", dir, strerror(-error),
			      failed.data);
}

static bool matches_any(const char *pattern, struct json files)
{
	for (struct json key, data = { 0 }; json_next(files, &key, &data);)
		if (glob_matches(pattern, label_of(key).text))
			return true;
	return false;
}

void files_settle(const char *dir, struct json request, struct json result, struct buffer *told)
{
	auto_buffer struct buffer unmatched = { 0 }, left = { 0 };
	struct json files = json_get(result, "files");
	uint64_t missing = reply_number(json_get(result, "truncated"), "files");

	if (dir && json_next(files, NULL, &(struct json){ 0 }))
		save_all(dir, result, told);
	FOR_EACH_ITEM(pattern, json_get(request, "fetch"))
		if (!matches_any(label_of(pattern).text, files))
			add_name(&unmatched, label_of(pattern).text);
	if (missing)
		buffer_printf(told,
			      "%" PRIu64
			      " files were NOT fetched: policy caps their number and size\n",
			      missing);
	else if (unmatched.size)
		buffer_printf(told, "fetch matched nothing in $SNIP_FILES or /tmp%s: %s\n",
			      json_get(request, "workspace").text ? ", which are not the project"
								  : "",
			      unmatched.data);
	FOR_EACH_ITEM(name, json_get(result, "unfetched"))
		add_name(&left, label_of(name).text);
	if (left.size)
		buffer_printf(
			told, "These files are gone with the sandbox: %s\n%s\n", left.data,
			dir ? "To save one for the user, run the code again with `fetch`."
			    : "To save files, the user must start this server with --out DIR.");
}
