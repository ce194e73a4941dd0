#include "sandbox/runtime.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/buffer.h"
#include "base/paths.h"
#include "wire/init.h"
#include "wire/proxy.h"

#define LIB_DIR "/snip/lib"

static bool exists_at(const char *dir, const char *path, uint64_t resolve)
{
	auto_free char *joined = format("%s%s", resolve ? "" : dir, path);
	auto_close int root = resolve ? open(dir, O_PATH | O_CLOEXEC) : -1;
	auto_close int fd = open_resolving(resolve ? root : AT_FDCWD, joined, O_PATH, resolve);

	return fd >= 0;
}

/* Looks on the host for what a sandbox would have at `path`. */
static bool visible(const struct profile *profile, const char *lib_dir, const char *path)
{
	if (path_within(path, LIB_DIR))
		return exists_at(lib_dir, path + strlen(LIB_DIR), 0);
	FOR_EACH_ITEM(item, &profile->values[KEY_MOUNTS]) {
		auto_free char *source = must(strndup(item->text, strcspn(item->text, ":")));
		const char *colon = strchr(item->text, ':'), *inside = colon ? colon + 1 : source;

		if (path_within(path, inside))
			return exists_at(source, path + strlen(inside), 0);
	}
	return exists_at(profile->values[KEY_ROOT].text, path, RESOLVE_IN_ROOT);
}

/* With no `lib_dir`, this is the sandbox itself. The caller frees the result. */
static char *find_program(const struct profile *profile, const char *lib_dir, const char *name)
{
	FOR_EACH_ITEM(dir, &profile->values[KEY_SEARCH_PATH]) {
		char *path = *name == '/' ? format("%s", name) : format("%s/%s", dir->text, name);

		if (lib_dir ? visible(profile, lib_dir, path) : access(path, X_OK) == 0)
			return path;
		free(path);
	}
	return NULL;
}

const char *runtime_missing(const struct profile *profile, const char *lib_dir)
{
	const char *name = profile->values[KEY_COMMAND].items[0].text;
	auto_free char *program = find_program(profile, lib_dir, name);

	FOR_EACH_ITEM(needed, &profile->values[KEY_NEEDS])
		if (!visible(profile, lib_dir, needed->text))
			return needed->text;
	return program ? NULL : name;
}

static void set_environment(const struct profile *profile, enum start start)
{
	static const char *const pools[] = { "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS",
					     "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS" };
	static const char *const proxy[] = { "http_proxy=" PROXY_URL,
					     "HTTP_PROXY=" PROXY_URL,
					     "https_proxy=" PROXY_URL,
					     "HTTPS_PROXY=" PROXY_URL,
					     "no_proxy=localhost,127.0.0.1,::1",
					     "NO_PROXY=localhost,127.0.0.1,::1" };
	auto_buffer struct buffer path = { 0 };
	char cpus[32];

	clearenv();
	FOR_EACH_ITEM(dir, &profile->values[KEY_SEARCH_PATH])
		buffer_printf(&path, "%s%s", path.size ? ":" : "", dir->text);
	setenv("PATH", path.size ? path.data : "", 1);
	setenv("HOME", "/snip/home", 1);
	setenv("USER", "snip", 1);
	setenv("LOGNAME", "snip", 1);
	setenv("SNIP_FILES", FILES_DIR, 1);
	/* Left alone, these libraries start a thread for each of the host's cores. */
	FORMAT(cpus, "%" PRIu64, howmany(profile->values[KEY_CPUS].number, 1000));
	for (size_t i = 0; i < COUNT(pools); i++)
		setenv(pools[i], cpus, 1);
	for (size_t i = 0; profile->values[KEY_ALLOW_HOSTS].rule && i < COUNT(proxy); i++)
		putenv((char *)proxy[i]);
	FOR_EACH_ITEM(variable, &profile->values[KEY_ENV])
		putenv((char *)variable->text);
	if (start == START_PRELOAD)
		putenv(format("LD_PRELOAD=" LIB_DIR "/snip-preload.so %s",
			      getenv("LD_PRELOAD") ?: ""));
}

static char *expand(const struct profile *profile, const char *word)
{
	const char *mark = strstr(word, "{file}");

	if (!mark)
		return (char *)word;
	return format("%.*s" CODE_DIR "/%s%s", (int)(mark - word), word, profile->code_file,
		      mark + strlen("{file}"));
}

void runtime_exec(const struct profile *profile, enum key command, const struct value *extra)
{
	const struct value *words = &profile->values[command];
	enum start start =
		command == KEY_COMMAND ? profile->values[KEY_START].number : START_RUNNER;
	char **argv = must(calloc(words->count + (extra ? extra->count : 0) + 2, sizeof(*argv)));
	size_t count = 0;

	if (start == START_PLAIN)
		argv[count++] = LIB_DIR "/snip-exec";
	argv[count] = find_program(profile, NULL, words->items[0].text);
	if (!argv[count++]) {
		warnx("%s is not in the sandbox; add its directory to 'mounts'",
		      words->items[0].text);
		_exit(127);
	}
	for (size_t i = 1; i < words->count; i++)
		argv[count++] = expand(profile, words->items[i].text);
	for (size_t i = 0; extra && i < extra->count; i++)
		argv[count++] = (char *)extra->items[i].text;
	set_environment(profile, start);
	execv(argv[0], argv);
	warn("%s", argv[0]);
	_exit(127);
}
