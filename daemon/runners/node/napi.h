/*
 * The part of Node-API that the addons use. It is a stable ABI that node and bun both offer, and
 * declaring it here spares the build either one's headers. Each call returns zero on success.
 */
#pragma once

#include "base/util.h"

#include <err.h>

typedef void *napi_callback(void *env, void *call);

void *napi_register_module_v1(void *env, void *exports);

int napi_get_cb_info(void *env, void *call, size_t *argc, void **argv, void **self, void **data);
int napi_get_value_string_utf8(void *env, void *value, char *text, size_t size, size_t *length);
int napi_create_string_utf8(void *env, const char *text, size_t length, void **result);
int napi_create_array(void *env, void **result);
int napi_set_element(void *env, void *array, uint32_t index, void *value);
int napi_create_function(void *env, const char *name, size_t length, napi_callback *function,
			 void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);

static inline void addon_check(int status)
{
	if (status != 0)
		errx(126, "a Node-API call failed with status %d", status);
}

/* A copy of the call's one argument, a string. It may hold NUL. */
static inline char *addon_argument(void *env, void *call, size_t *length)
{
	size_t count = 1;
	void *value;

	addon_check(napi_get_cb_info(env, call, &count, &value, NULL, NULL));
	addon_check(napi_get_value_string_utf8(env, value, NULL, 0, length));
	char *text = must(malloc(*length + 1));
	addon_check(napi_get_value_string_utf8(env, value, text, *length + 1, length));
	return text;
}

/* An array of the strings in a NULL-terminated list. */
static inline void *addon_strings(void *env, const char *const *texts)
{
	void *array, *text;

	addon_check(napi_create_array(env, &array));
	for (uint32_t i = 0; texts[i]; i++) {
		addon_check(napi_create_string_utf8(env, texts[i], strlen(texts[i]), &text));
		addon_check(napi_set_element(env, array, i, text));
	}
	return array;
}

static inline void addon_export(void *env, void *exports, const char *name, napi_callback *function)
{
	void *value;

	addon_check(napi_create_function(env, name, strlen(name), function, NULL, &value));
	addon_check(napi_set_named_property(env, exports, name, value));
}
