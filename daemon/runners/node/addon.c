/* job.node: takes the job for node and for bun. Runs confined, as the run's user. */
#include "base/buffer.h"
#include "runners/common/job.h"
#include "runners/node/heap.h"
#include "runners/node/napi.h"

#include <fcntl.h>

/* Copies the environment, or gives the variables that are not in such a copy. */
static char **variables_except(char *const *known)
{
	size_t count = 0;

	while (environ[count])
		count++;
	char **found = must(calloc(count + 1, sizeof(*found))), **next = found;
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

/*
 * enter(words) waits for the job, and returns [[directory, file, ...args], variables]. If the
 * request sets a variable, which the runtime may have read when it started, it starts it again.
 */
static void *enter(void *env, void *call)
{
	size_t size;
	auto_free char *words = addon_argument(env, call, &size);
	auto_free char **before = variables_except(NULL);
	void *result;

	struct job job = job_wait();
	job_enter(&job);
	auto_free char **changed = variables_except(before);
	for (char **variable = changed; *variable; variable++)
		if (!starts_with(*variable, "SNIP_"))
			restart(&job, words, size);

	char *const head[] = { (char *)job.directory, (char *)job.file, NULL };
	auto_free char **fields = job_command(&job, head);
	addon_check(napi_create_array(env, &result));
	addon_check(napi_set_element(env, result, 0, addon_strings(env, (const char **)fields)));
	addon_check(napi_set_element(env, result, 1, addon_strings(env, (const char **)changed)));
	return result;
}

/* mayImport(file) is truthy if the file has a word that an import would need. */
static void *may_import(void *env, void *call)
{
	size_t length;
	auto_free char *path = addon_argument(env, call, &length);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer text = { 0 };

	while (buffer_read(&text, fd, 64 * KIB) > 0)
		;
	if (text.data && (strstr(text.data, "import") || strstr(text.data, "require") ||
			  strstr(text.data, "export")))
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
	addon_export(env, exports, "mayImport", may_import);
	addon_export(env, exports, "succeed", succeed);
	return exports;
}
