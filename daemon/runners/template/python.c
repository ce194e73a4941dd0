/*
 * What a Python runner calls, as built-in functions: through ctypes, each call would have a fork
 * copy a dozen pages. It keeps to the stable ABI, which it finds in the running interpreter.
 */
#include <dlfcn.h>

#include "base/util.h"
#include "runners/common/job.h"
#include "runners/template/template.h"

#define METH_NOARGS 4
#define METH_O 8

/* PyMethodDef */
struct method {
	const char *name;
	void *(*call)(void *self, void *argument);
	int flags;
	const char *doc;
};

static struct {
	void *(*PyCFunction_NewEx)(struct method *method, void *self, void *module);
	void *(*PyBool_FromLong)(long value);
	long (*PyLong_AsLong)(void *number);
	char *(*PyBytes_AsString)(void *bytes);
	void *(*PyThread_tss_alloc)(void);
	int (*PyThread_tss_create)(void *key);
	void *(*PyThread_tss_get)(void *key);
	void (*PyThread_tss_free)(void *key);
	void (*PyOS_BeforeFork)(void);
	void (*PyOS_AfterFork_Child)(void);
} python;

static void *fork_runners(void *self UNUSED, void *argument UNUSED)
{
	void *key = must(python.PyThread_tss_alloc());

	/* So that the interpreter looks up here the C functions that each fork will call. */
	if (python.PyThread_tss_create(key) == 0)
		python.PyThread_tss_get(key);
	python.PyThread_tss_free(key);
	python.PyOS_BeforeFork();
	snip_template_serve();
	python.PyOS_AfterFork_Child();
	return python.PyBool_FromLong(true);
}

static void *say_ready(void *self UNUSED, void *argument UNUSED)
{
	job_say_ready();
	return python.PyBool_FromLong(job_stays_away());
}

static void *needs_restart(void *self UNUSED, void *assignment)
{
	const char *text = python.PyBytes_AsString(assignment);

	return text ? python.PyBool_FromLong(snip_template_needs_restart(text)) : NULL;
}

/* Gives C's stdin and stdout the buffers that PYTHONUNBUFFERED took away. */
static void *buffer_stdio(void *self UNUSED, void *argument UNUSED)
{
	/* libc would take a pipe's block size, which is a page. */
	size_t size = MIN((size_t)getpagesize(), (size_t)BUFSIZ);
	static char input[BUFSIZ], output[BUFSIZ];

	(void)setvbuf(stdin, input, _IOFBF, size);
	(void)setvbuf(stdout, output, _IOFBF, size);
	return python.PyBool_FromLong(true);
}

/* The interpreter would have to look its own up. */
static void *end(void *self UNUSED, void *code)
{
	_exit((int)python.PyLong_AsLong(code));
}

void *snip_template_python_function(const char *name)
{
	static struct method methods[] = {
		{ "fork_runners", fork_runners, METH_NOARGS, NULL },
		{ "say_ready", say_ready, METH_NOARGS, NULL },
		{ "needs_restart", needs_restart, METH_O, NULL },
		{ "buffer_stdio", buffer_stdio, METH_NOARGS, NULL },
		{ "end", end, METH_O, NULL },
	};

#define FIND(symbol) python.symbol = must(dlsym(RTLD_DEFAULT, #symbol))
	FIND(PyCFunction_NewEx), FIND(PyBool_FromLong), FIND(PyLong_AsLong);
	FIND(PyBytes_AsString), FIND(PyOS_BeforeFork), FIND(PyOS_AfterFork_Child);
	FIND(PyThread_tss_alloc), FIND(PyThread_tss_create), FIND(PyThread_tss_get);
	FIND(PyThread_tss_free);
	for (size_t i = 0; i < COUNT(methods); i++)
		if (same(methods[i].name, name))
			return python.PyCFunction_NewEx(&methods[i], NULL, NULL);
	abort();
}
