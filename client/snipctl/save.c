#include "snipctl/save.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "lib/reply.h"
#include "lib/screen.h"

void save_prepare(const char *dir)
{
	auto_free char *path = format("%s/", dir);

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(path, 0777) < 0 && errno != EEXIST)
			die("--out %s: %s", dir, strerror(errno));
	}
	if (access(*dir ? path : dir, W_OK | X_OK) < 0)
		die("--out %s: %s", dir, strerror(errno));
}

/* Opens the folder that will hold `name`, making its parts and following no link beneath `dir`. */
static int open_parent(const char *dir, const char *name)
{
	auto_close int fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	TRY_SYS(fd);
	for (const char *slash; (slash = strchr(name, '/')); name = slash + 1) {
		auto_free char *part = must(strndup(name, (size_t)(slash - name)));
		auto_close int above = take_fd(&fd);

		if (mkdirat(above, part, 0777) < 0 && errno != EEXIST)
			return -errno;
		fd = openat(above, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		TRY_SYS(fd);
	}
	return take_fd(&fd);
}

static int create(int dir_fd, const char *name, const struct buffer *data)
{
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	TRY_SYS(fd);
	int r = write_all(fd, data->data, data->size);
	if (r == 0)
		r = or_errno(close(take_fd(&fd)));
	if (r < 0)
		unlinkat(dir_fd, name, 0);
	return r;
}

/* Creates `name`, or if that is taken "stem-2.ext" and so on. `chosen` gets the name. */
static int create_unused(int dir_fd, const char *name, const struct buffer *data,
			 struct buffer *chosen)
{
	const char *dot = strrchr(name + 1, '.'), *ending = dot ? dot : name + strlen(name);
	int r;

	buffer_puts(chosen, name);
	for (unsigned n = 2; (r = create(dir_fd, chosen->data, data)) == -EEXIST; n++) {
		buffer_free(chosen);
		buffer_printf(chosen, "%.*s-%u%s", (int)(ending - name), name, n, ending);
	}
	return r;
}

static int store(const char *dir, const char *name, struct json base64, bool replace)
{
	auto_buffer struct buffer data = { 0 }, chosen = { 0 };
	const char *base = basename(name);

	TRY(json_base64(base64, &data));
	auto_close int parent = open_parent(dir ? dir : ".", name);
	TRY(parent);
	TRY(create_unused(parent, replace ? ".snipctl" : base, &data, &chosen));
	/* Renaming replaces a link itself, where writing would reach the file behind it. */
	if (replace && renameat(parent, chosen.data, parent, base) < 0) {
		int r = or_errno(-1);

		unlinkat(parent, chosen.data, 0);
		return r;
	}
	note("saved %s%s%.*s%s", dir ? dir : "", dir && dir[strlen(dir) - 1] != '/' ? "/" : "",
	     (int)(base - name), name, replace ? base : chosen.data);
	return 0;
}

static bool save(const char *dir, const char *name, struct json base64, bool replace)
{
	int r = store(dir, name, base64, replace);

	if (r < 0)
		note("save %s in %s: %s", name, dir ? dir : "the working directory", strerror(-r));
	return r == 0;
}

static bool is_taken(const struct buffer *names, const char *name)
{
	for (size_t at = 0; at < names->size; at += strlen(names->data + at) + 1)
		if (same(names->data + at, name))
			return true;
	return false;
}

static bool was_asked_for(const struct options *options, const char *absolute)
{
	for (size_t i = 0; i < options->fetch.count; i++)
		if (options->fetch.items[i][0] == '/' &&
		    glob_matches(options->fetch.items[i], absolute))
			return true;
	return false;
}

/* Saves the files that have absolute names, or the others. `taken` has the names so far. */
static bool save_files(const struct options *options, struct json files, bool absolute,
		       struct buffer *taken)
{
	bool saved = true;

	for (struct json key, data = { 0 }; json_next(files, &key, &data);) {
		auto_buffer struct buffer name = { 0 };
		bool whole = json_string(key, &name) == 0 && strlen(name.data) == name.size;

		if ((whole && name.data[0] == '/') != absolute)
			continue;
		if (!whole || !path_is_plain(name.data + absolute) ||
		    (absolute && !was_asked_for(options, name.data))) {
			note("refused to save '%s': it is not a plain relative name",
			     label_of(key).text);
			saved = false;
			continue;
		}

		/* /tmp/a must not replace the tmp/a of the same run. */
		const char *relative = name.data + absolute;
		bool twin = is_taken(taken, relative);
		saved &= save(options->out, relative, data, options->out && !twin);
		buffer_add(taken, relative, strlen(relative) + 1);
	}
	return saved;
}

bool save_result(const struct options *options, struct json result)
{
	auto_buffer struct buffer taken = { 0 };
	struct json files = json_get(result, "files");
	bool saved = save_files(options, files, false, &taken);

	saved &= save_files(options, files, true, &taken);
	FOR_EACH_ITEM(image, json_get(result, "images")) {
		bool jpeg = json_equals(json_get(image, "mime_type"), "image/jpeg");

		saved &= save(options->out, jpeg ? "figure.jpg" : "figure.png",
			      json_get(image, "data"), false);
	}
	return saved;
}
