/* process.node: execve() for node and bun, which have none in common. Runs confined. */
#include "base/util.h"

#include <err.h>
#include <fcntl.h>

/* Node-API is a stable ABI. These few declarations spare the build a runtime's headers. */
typedef void *napi_callback(void *env, void *call);
int napi_get_cb_info(void *env, void *call, size_t *argc, void **argv, void **self, void **data);
int napi_get_value_uint32(void *env, void *value, uint32_t *result);
int napi_get_buffer_info(void *env, void *value, void **data, size_t *size);
int napi_create_function(void *env, const char *name, size_t size, napi_callback *function,
                         void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
void *napi_register_module_v1(void *env, void *exports);

/* execute(count, texts): `texts` are each ended by NUL, `count` arguments and then variables. */
static void *execute(void *env, void *call)
{
	void *values[2], *data;
	size_t given = COUNT(values), size, used = 0;
	uint32_t count;

	if (napi_get_cb_info(env, call, &given, values, NULL, NULL) ||
	    napi_get_value_uint32(env, values[0], &count) ||
	    napi_get_buffer_info(env, values[1], &data, &size) || count == 0 || count > size)
		errx(126, "execute: bad arguments");

	char **texts = must(calloc(size + 2, sizeof(*texts)));
	for (char *at = data; at < (char *)data + size; at += strlen(at) + 1) {
		used += used == count;
		texts[used++] = at;
	}
	/* node marks even these close-on-exec. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		(void)fcntl(fd, F_SETFD, 0);
	execve(data, texts, texts + count + 1);
	err(126, "%s", (char *)data);
}

void *napi_register_module_v1(void *env, void *exports)
{
	void *function;

	if (napi_create_function(env, NULL, 0, execute, NULL, &function) ||
	    napi_set_named_property(env, exports, "execute", function))
		errx(126, "cannot set up process.node");
	return exports;
}
