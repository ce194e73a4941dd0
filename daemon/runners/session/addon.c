/* call.node: takes a session's calls for node and for bun. Runs confined, as the run's user. */
#include "runners/node/heap.h"
#include "runners/node/napi.h"
#include "runners/session/call.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

/* How long the event loop has to hear of an interrupt, before the code is taken to be stuck. */
#define PATIENCE_US 50000

/* V8's C++ functions, by their linker names. Only node has them, and only node asks for them. */
#define FROM_V8(name) __asm__(name) __attribute__((weak))
void *isolate_current(void) FROM_V8("_ZN2v87Isolate10GetCurrentEv");
void isolate_terminate(void *isolate) FROM_V8("_ZN2v87Isolate18TerminateExecutionEv");
void isolate_resume(void *isolate) FROM_V8("_ZN2v87Isolate24CancelTerminateExecutionEv");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t interrupts;
static void *isolate;
static void (*tell_event_loop)(int number);
static volatile sig_atomic_t is_running, is_interrupted;

static void on_interrupt(int number)
{
	if (!is_running)
		return;
	is_interrupted = true;
	tell_event_loop(number);
	sem_post(&interrupts);
}

static void *stop_stuck_code(void *unused UNUSED)
{
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&interrupts));
		usleep(PATIENCE_US);
		pthread_mutex_lock(&lock);
		if (is_running && is_interrupted)
			isolate_terminate(isolate);
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

/* watch() goes after process.on('SIGINT'), and unwinds any code that keeps the listener waiting. */
static void *watch(void *env UNUSED, void *call UNUSED)
{
	pthread_t thread;

	isolate = isolate_current();
	sem_init(&interrupts, 0, 0);
	tell_event_loop = signal(SIGINT, on_interrupt);
	if (pthread_create(&thread, NULL, stop_stuck_code, NULL))
		errx(EXIT_CANNOT_RUN, "cannot start a thread");
	return NULL;
}

/* isInterrupted() is truthy if the signal was meant for this call, and not for the one before. */
static void *was_interrupted(void *env, void *call UNUSED)
{
	return is_interrupted ? addon_strings(env, (const char *[]){ NULL }) : NULL;
}

/* begin() waits for a call, and returns [[directory, file, source], args, variables]. */
static void *begin(void *env, void *call UNUSED)
{
	const struct job *job = call_begin();
	const char *const *lists[] = {
		(const char *[]){ job->directory, job->file, job->source, NULL },
		(const char **)job->args,
		(const char **)job->variables,
	};
	void *result;

	call_source_file();
	addon_check(napi_create_array(env, &result));
	for (uint32_t i = 0; i < COUNT(lists); i++)
		addon_check(napi_set_element(env, result, i, addon_strings(env, lists[i])));
	is_interrupted = false;
	is_running = true;
	return result;
}

/* end(code) answers the call. The code is given as text. */
static void *end(void *env, void *call)
{
	size_t length;

	pthread_mutex_lock(&lock);
	is_running = false;
	if (isolate)
		isolate_resume(isolate);
	pthread_mutex_unlock(&lock);
	auto_free char *code = addon_argument(env, call, &length);
	call_end((int)strtol(code, NULL, 10));
	return NULL;
}

void *napi_register_module_v1(void *env, void *exports)
{
	heap_restrain();
	addon_export(env, exports, "watch", watch);
	addon_export(env, exports, "isInterrupted", was_interrupted);
	addon_export(env, exports, "begin", begin);
	addon_export(env, exports, "end", end);
	return exports;
}
