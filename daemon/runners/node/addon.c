/* job.node: takes the job for node and for bun. Runs confined, as the run's user. */
#include "base/buffer.h"
#include "runners/common/job.h"
#include "runners/common/variables.h"
#include "runners/node/heap.h"
#include "runners/node/napi.h"

#include <fcntl.h>

#define IMPORT_WORDS "import", "require", "export"

/* Copies the environment, or gives the variables that are not in such a copy. One more fits. */
static char **variables_except(char *const *known)
{
	size_t count = 0;

	while (environ[count])
		count++;
	char **found = must(calloc(count + 2, sizeof(*found))), **next = found;
	for (char **variable = environ; *variable; variable++) {
		char *const *match = known;
		while (match && *match && !same(*match, *variable))
			match++;
		if (!match || !*match)
			*next++ = *variable;
	}
	return found;
}

/* `words` holds the runtime and its options, each ended by NUL. */
static _Noreturn void restart(const struct job *job, char *words, size_t size)
{
	char **command = must(calloc(size + 2, sizeof(*command))), **next = command;

	for (char *at = words; at < words + size; at += strlen(at) + 1)
		*next++ = at;
	*next = (char *)job->file;
	/* node marks even these close-on-exec. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		(void)fcntl(fd, F_SETFD, 0);
	execv(words, job_command(job, command));
	err(126, "%s", words);
}

static bool mentions(const char *path, const char *const *words)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer text = { 0 };

	while (buffer_read(&text, fd, 64 * KIB) > 0)
		;
	for (; text.data && *words; words++)
		if (memmem(text.data, text.size, *words, strlen(*words)))
			return true;
	return false;
}

/* bun gives child processes, workers and its own clients the variables that it started with. */
static bool may_reach_buns_copy(const char *file)
{
	static const char *const ways[] = {
		IMPORT_WORDS, "Bun",    "Worker",   "fetch",       "Socket", "global",
		"self",       "eval",   "Function", "constructor", "Module", "binding",
		"execve",     "dlopen", "\\u",      NULL,
	};

	return mentions(file, ways);
}

/* True if policy has the runtime load code that is not ours, which may have read anything. */
static bool has_foreign_code(const char *words, size_t size)
{
	const char *options = getenv("NODE_OPTIONS") ?: getenv("BUN_OPTIONS");

	if (options && (!starts_with(options, "--require=/snip/lib/") || strchr(options, ' ')))
		return true;
	for (const char *at = words + strlen(words) + 1; at < words + size; at += strlen(at) + 1) {
		const char *equals = strchr(at, '=');

		if ((*at != '-' || equals) && !starts_with(equals ? equals + 1 : at, "/snip/lib/"))
			return true;
	}
	return false;
}

/*
 * Waits for the job, and returns [[directory, file, ...args], variables]. If the request sets a
 * variable that the runtime may have read when it started, it starts it again.
 */
static void *take_job(void *env, void *call, bool is_bun)
{
	size_t size;
	auto_free char *words = addon_argument(env, call, &size);
	auto_free char **before = variables_except(NULL);
	bool reads_all = has_foreign_code(words, size), has_own = false;
	void *result;

	struct job job = job_wait();
	job_enter(&job);
	auto_free char **changed = variables_except(before);
	char **variable = changed;
	for (; *variable; variable++) {
		if (variable_needs_restart(*variable, before, reads_all))
			restart(&job, words, size);
		has_own |= !starts_with(*variable, "SNIP_");
	}
	if (is_bun && has_own && may_reach_buns_copy(job.file))
		restart(&job, words, size);
	/* bun's copy still has what job_wait() unset. Python takes an empty value for none. */
	if (is_bun && job.is_buffered && !getenv("PYTHONUNBUFFERED"))
		*variable = "PYTHONUNBUFFERED=";

	char *const head[] = { (char *)job.directory, (char *)job.file, NULL };
	auto_free char **fields = job_command(&job, head);
	addon_check(napi_create_array(env, &result));
	addon_check(napi_set_element(env, result, 0, addon_strings(env, (const char **)fields)));
	addon_check(napi_set_element(env, result, 1, addon_strings(env, (const char **)changed)));
	return result;
}

/* enter(words) and enterBun(words) */
static void *enter(void *env, void *call)
{
	return take_job(env, call, false);
}

static void *enter_bun(void *env, void *call)
{
	return take_job(env, call, true);
}

/* staysIdle() says that the runner is ready, and is truthy if it then has time to spare. */
static void *stays_idle(void *env, void *call UNUSED)
{
	job_say_ready();
	return job_stays_away() ? addon_strings(env, (const char *[]){ NULL }) : NULL;
}

/* mayImport(file) is truthy if the file has a word that an import would need. */
static void *may_import(void *env, void *call)
{
	size_t length;
	auto_free char *path = addon_argument(env, call, &length);

	if (mentions(path, (const char *[]){ IMPORT_WORDS, NULL }))
		return addon_strings(env, (const char *[]){ NULL });
	return NULL;
}

/* succeed() ends the process with status 0, without taking the runtime apart first. */
static void *succeed(void *env UNUSED, void *call UNUSED)
{
	_exit(0);
}

void *napi_register_module_v1(void *env, void *exports)
{
	heap_restrain();
	addon_export(env, exports, "enter", enter);
	addon_export(env, exports, "enterBun", enter_bun);
	addon_export(env, exports, "staysIdle", stays_idle);
	addon_export(env, exports, "mayImport", may_import);
	addon_export(env, exports, "succeed", succeed);
	return exports;
}
