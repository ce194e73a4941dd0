#include "runners/node/session/arrival.h"

#include "runners/common/call.h"
#include "runners/node/napi.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

int napi_create_threadsafe_function(void *env, void *function, void *resource, void *name,
				    size_t queue_size, size_t threads, void *data, void *finalize,
				    void *context, void *caller, void **result);
int napi_call_threadsafe_function(void *function, void *data, int blocking);

static sem_t expected;

/* It has a thread of its own, since a snippet may keep all those of the runtime's pool busy. */
static void *tell_of_calls(void *listener)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&expected));
		call_await();
		addon_check(napi_call_threadsafe_function(listener, NULL, 0));
	}
	return NULL;
}

void *arrival_watch(void *env, void *call)
{
	size_t count = 1;
	void *function, *name, *listener;
	pthread_t thread;

	addon_check(napi_get_cb_info(env, call, &count, &function, NULL, NULL));
	addon_check(napi_create_string_utf8(env, "call", strlen("call"), &name));
	addon_check(napi_create_threadsafe_function(env, function, NULL, name, 0, 1, NULL, NULL,
						    NULL, NULL, &listener));
	sem_init(&expected, 0, 0);
	if (pthread_create(&thread, NULL, tell_of_calls, listener))
		errx(EXIT_CANNOT_RUN, "cannot start a thread");
	return NULL;
}

void *arrival_expect(void *env UNUSED, void *call UNUSED)
{
	sem_post(&expected);
	return NULL;
}
