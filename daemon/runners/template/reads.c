/*
 * Notes each variable that an interpreter or a library asks for while a template warms up, by
 * standing in for libc's getenv(). Runs without privilege.
 */
#include "runners/template/reads.h"

#include <pthread.h>

#include "runners/common/job.h"
#include "runners/common/variables.h"
#include "runners/template/template.h"

#define OWN_NAME "/snip/lib/snip-template.so "

/* Each name lies between two '='. Nothing is allocated, since an allocator may call getenv(). */
static char names[64 * KIB] = "=";
static size_t names_size = 1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool was_preloaded, read_everything, finished;

/* Neither a snippet nor its children should find this library in their environment. */
static __attribute__((constructor)) void hide(void)
{
	const char *libraries = getenv("LD_PRELOAD");

	was_preloaded = libraries && starts_with(libraries, OWN_NAME);
	if (!was_preloaded)
		return;
	libraries += strlen(OWN_NAME);
	job_set_variable(*libraries ? format("LD_PRELOAD=%s", libraries) : "LD_PRELOAD");
}

static bool was_read(const char *name, size_t length)
{
	for (const char *at = names + 1; *at; at = strchr(at, '=') + 1)
		if (strncmp(at, name, length) == 0 && at[length] == '=')
			return true;
	return false;
}

void snip_template_note_read(const char *name)
{
	if (finished)
		return;

	size_t length = name ? strcspn(name, "=") : 0;
	pthread_mutex_lock(&lock);
	if (!name || names_size + length + 1 >= sizeof(names)) {
		read_everything = true;
	} else if (!was_read(name, length)) {
		*(char *)mempcpy(names + names_size, name, length) = '=';
		names_size += length + 1;
	}
	pthread_mutex_unlock(&lock);
}

char *getenv(const char *name)
{
	size_t length = strlen(name);

	snip_template_note_read(name);
	for (char **variable = environ; length && variable && *variable; variable++)
		if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
			return *variable + length + 1;
	return NULL;
}

/* Nothing in a sandbox gains privilege by being executed. */
char *secure_getenv(const char *name)
{
	return getenv(name);
}

void reads_finish(void)
{
	/* There is no telling what was read before we were loaded. */
	read_everything |= !was_preloaded;
	finished = true;
}

bool snip_template_needs_restart(const char *assignment)
{
	return variable_needs_restart(assignment, environ,
				      read_everything ||
					      was_read(assignment, strcspn(assignment, "=")));
}
