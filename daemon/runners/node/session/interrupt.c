#include "runners/node/session/interrupt.h"

#include "runners/common/job.h"
#include "runners/node/napi.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

/* How long the event loop has to hear of an interrupt, before the code is taken to be stuck. */
#define PATIENCE_US 50000
#define UV_ASYNC 1

/* V8's C++ functions, by their linker names. bun loads this file too, and lacks some. */
#define FROM_V8(name) __asm__(name) __attribute__((weak))
void *isolate_current(void) FROM_V8("_ZN2v87Isolate10GetCurrentEv");
void isolate_terminate(void *isolate) FROM_V8("_ZN2v87Isolate18TerminateExecutionEv");
void isolate_resume(void *isolate) FROM_V8("_ZN2v87Isolate24CancelTerminateExecutionEv");
void isolate_interrupt(void *isolate, void (*callback)(void *isolate, void *data), void *data)
	FROM_V8("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");

size_t uv_handle_size(int type);
int uv_async_init(void *loop, void *handle, void (*callback)(void *handle));
int uv_async_send(void *handle);
void uv_close(void *handle, void (*callback)(void *handle));
int napi_get_uv_event_loop(void *env, void **loop);
int napi_create_reference(void *env, void *value, uint32_t count, void **reference);
int napi_get_reference_value(void *env, void *reference, void **value);
int napi_open_handle_scope(void *env, void **scope);
int napi_close_handle_scope(void *env, void *scope);
int napi_make_callback(void *env, void *context, void *self, void *function, size_t argc,
		       void *const *argv, void **result);

static void *node, *loop, *listener, *wakeup;
static struct sigaction in_bun;
static sem_t signals;
static atomic_bool is_allowed, holds_first, is_held;
static _Atomic uint64_t waiting_since_us; /* zero once the event loop has heard */

static void on_signal(int number UNUSED)
{
	if (!is_allowed)
		return;
	if (!waiting_since_us)
		waiting_since_us = now_us();
	uv_async_send(wakeup);
	sem_post(&signals);
}

static void tell_listener(void *handle UNUSED)
{
	void *scope, *function;

	/* After unwinding a promise job, V8 runs nothing more until it is told to. */
	isolate_resume(isolate_current());
	if (!atomic_exchange(&waiting_since_us, 0))
		return;
	addon_check(napi_open_handle_scope(node, &scope));
	addon_check(napi_get_reference_value(node, listener, &function));
	napi_make_callback(node, NULL, function, function, 0, NULL, NULL);
	addon_check(napi_close_handle_scope(node, scope));
}

static void on_closed(void *handle)
{
	free(handle);
	tell_listener(NULL);
}

/* V8 calls this on the main thread when that next runs code, which may be much later. */
static void unwind(void *isolate, void *data UNUSED)
{
	uint64_t since_us = waiting_since_us;

	if (!since_us || now_us() - since_us < PATIENCE_US)
		return;
	isolate_terminate(isolate);

	/* node retries a due timer for ever until V8 is resumed. Handles close before timers run.
	 */
	void *handle = must(calloc(1, uv_handle_size(UV_ASYNC)));
	addon_check(uv_async_init(loop, handle, NULL));
	uv_close(handle, on_closed);
}

static void *stop_stuck_code(void *isolate)
{
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&signals));
		usleep(PATIENCE_US);
		isolate_interrupt(isolate, unwind, NULL);
	}
	return NULL;
}

void *interrupt_can_unwind(void *env, void *call UNUSED)
{
	bool can = isolate_current && isolate_terminate && isolate_resume && isolate_interrupt;

	return can ? addon_strings(env, (const char *[]){ NULL }) : NULL;
}

void *interrupt_watch(void *env, void *call)
{
	size_t count = 1;
	void *function;
	pthread_t thread;

	node = env;
	addon_check(napi_get_cb_info(env, call, &count, &function, NULL, NULL));
	addon_check(napi_create_reference(env, function, 1, &listener));
	addon_check(napi_get_uv_event_loop(env, &loop));
	/* This also keeps node alive while a call awaits what never comes. */
	wakeup = must(calloc(1, uv_handle_size(UV_ASYNC)));
	addon_check(uv_async_init(loop, wakeup, tell_listener));
	sem_init(&signals, 0, 0);
	if (pthread_create(&thread, NULL, stop_stuck_code, isolate_current()))
		errx(EXIT_CANNOT_RUN, "cannot start a thread");
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART },
		  NULL);
	return NULL;
}

static void relay_signal(int number)
{
	if (!is_allowed || (holds_first && !atomic_exchange(&is_held, true)))
		return;
	waiting_since_us = now_us();
	in_bun.sa_handler(number);
}

void *interrupt_relay(void *env UNUSED, void *call UNUSED)
{
	sigaction(SIGINT, NULL, &in_bun);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = relay_signal }, NULL);
	return NULL;
}

void *interrupt_settle(void *env, void *call UNUSED)
{
	is_allowed = false;
	return waiting_since_us ? addon_strings(env, (const char *[]){ NULL }) : NULL;
}

void *interrupt_hold_first(void *env UNUSED, void *call UNUSED)
{
	holds_first = true;
	return NULL;
}

void *interrupt_is_held(void *env, void *call UNUSED)
{
	return is_allowed && is_held ? addon_strings(env, (const char *[]){ NULL }) : NULL;
}

void interrupt_allow(bool allowed)
{
	is_held = false;
	is_allowed = allowed;
	waiting_since_us = 0;
}
