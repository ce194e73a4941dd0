/*
 * Loads every extension that is installed for PHP. Distributions enable them in /etc/php, which
 * runs do not see. php.ini names this as an extension of the engine: that kind may fit any version,
 * and is loaded just before the others would be. Runs as the run's user.
 */
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>

#include "base/util.h"

/* From PHP's headers, so that building needs none. */
#define SUCCESS 0
#define FAILURE (-1)
#define MODULE_PERSISTENT 1

struct version_info {
	int api;
	const char *build;
};

struct zend_extension {
	const char *name, *version, *author, *url, *copyright;
	int (*startup)(struct zend_extension *extension);
	void *other_hooks[10];
	int (*check_api)(int api);
	int (*check_build)(const char *build);
	void *rest[16];
};

extern char *php_ini_scanned_files __attribute__((weak));
char *zend_ini_string(const char *name, size_t length, int original) __attribute__((weak));
const char *zend_get_module_version(const char *name) __attribute__((weak));
int php_load_extension(const char *file, int type, int start_now) __attribute__((weak));

/* False if it may need another one first, as pdo_mysql needs pdo. */
static bool try_loading(const char *path)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	const char *file = strrchr(path, '/') + 1;
	auto_free char *name = must(strndup(file, strcspn(file, ".")));

	/* The engine's own kind, such as opcache and xdebug, cannot be loaded in this way. */
	if (library && dlsym(library, "get_module") && !dlsym(library, "zend_extension_entry") &&
	    !zend_get_module_version(name))
		php_load_extension(path, MODULE_PERSISTENT, false);
	return library;
}

static void load_all(const char *folder)
{
	char pattern[PATH_MAX];
	glob_t found;

	if (!folder || *folder != '/' ||
	    glob(FORMAT(pattern, "%s/*.so", folder), 0, NULL, &found) != 0)
		return;
	for (bool progress = true; progress;) {
		progress = false;
		for (char **path = found.gl_pathv; *path; path++) {
			if (**path && try_loading(*path)) {
				**path = '\0';
				progress = true;
			}
		}
	}
	globfree(&found);
}

/* A PHP that can see a conf.d loads what that names. */
static int check_api(int api UNUSED)
{
	if (&php_ini_scanned_files && !php_ini_scanned_files && zend_ini_string &&
	    zend_get_module_version && php_load_extension)
		load_all(zend_ini_string("extension_dir", strlen("extension_dir"), false));
	return SUCCESS;
}

static int check_build(const char *build UNUSED)
{
	return SUCCESS;
}

/* PHP then forgets us without a word, so `php -v` says what it does outside. */
static int leave(struct zend_extension *extension UNUSED)
{
	return FAILURE;
}

/* No PHP has this version, so each asks the two checks. */
struct version_info extension_version_info = { 0, "" };
struct zend_extension zend_extension_entry = { "snipd", .startup = leave, .check_api = check_api,
					       .check_build = check_build };
