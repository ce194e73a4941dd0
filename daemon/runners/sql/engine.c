/* What the engines share on the way from a parked shell to its snippet. */
#include "runners/sql/engine.h"

#include "runners/job.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <regex.h>
#include <stdarg.h>

static const struct signature {
	const char *engine, *title, *magic;
	size_t offset;
} signatures[] = {
	{ "sqlite", "SQLite", "SQLite format 3", 0 },
	{ "duckdb", "DuckDB", "DUCK", 8 },
};

void script_fail(const char *pattern, ...)
{
	auto_free char *text = NULL;
	va_list args;

	result_end();
	va_start(args, pattern);
	int size = vasprintf(&text, pattern, args);
	va_end(args);
	(void)fprintf(stderr, "%s\n", (char *)must(size < 0 ? NULL : text));
	exit(1);
}

/* An engine would make a mistyped name a new database, and call another engine's file corrupt. */
static void check_database(const char *path, const char *engine)
{
	char head[16] = "";

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 && errno == ENOENT)
		script_fail("database %s does not exist: send it with the request, or give the "
			    "workspace that holds it",
			    path);
	if (fd < 0 || read(fd, head, sizeof(head)) < 0)
		script_fail("database %s: %s", path, strerror(errno));
	for (const struct signature *s = signatures; s < signatures + COUNT(signatures); s++)
		if (!same(s->engine, engine) &&
		    !memcmp(head + s->offset, s->magic, strlen(s->magic)))
			script_fail("%s is a %s database: use the language %s", path, s->title,
				    s->engine);
}

static int read_file(const char *path, struct buffer *text)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	int n = or_errno(fd);

	while (n > 0)
		n = buffer_read(text, fd, 64 * KIB);
	buffer_room(text, 0);
	return n;
}

struct script script_wait(const char *engine)
{
	/* A run may be killed at any moment, and what the shell printed must not die with it. */
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	job_set_variable("LD_PRELOAD");

	struct job job = job_wait();
	job_enter(&job);
	const char *name = getenv("SNIP_FORMAT") ?: "csv", *mode = getenv("SNIP_DATABASE_MODE");
	struct script script = {
		.file = job.file,
		.database = getenv("SNIP_DATABASE"),
		.read_only = mode && same(mode, "ro"),
	};

	if (job.arg_count)
		script_fail("SQL takes no arguments");
	int r = result_open(name, &script.format);
	if (r < 0)
		script_fail("format %s: %s", name, strerror(-r));
	r = read_file(job.file, &script.text);
	if (r < 0)
		script_fail("read %s: %s", job.file, strerror(-r));
	if (script.database)
		check_database(script.database, engine);
	return script;
}

int script_run_shell(main_function *shell, char **argv, const char *const *more)
{
	auto_buffer struct buffer all = { 0 };

	for (; *argv; argv++)
		buffer_add(&all, argv, sizeof(*argv));
	for (; *more; more++)
		if (**more)
			buffer_add(&all, more, sizeof(*more));
	int count = (int)(all.size / sizeof(*argv));
	buffer_add(&all, more, sizeof(*more));
	return shell(count, (char **)all.data, environ);
}

bool script_has_line(const struct script *script, const char *pattern, const char *except)
{
	regex_t wanted, unwanted;
	bool found = false;

	if (regcomp(&wanted, pattern, REG_EXTENDED | REG_NOSUB) ||
	    regcomp(&unwanted, except ?: "^$", REG_EXTENDED | REG_NOSUB))
		script_fail("cannot compile the pattern %s", pattern);
	auto_free char *copy = must(strdup(script->text.data));
	for (char *rest = copy, *line; !found && (line = strsep(&rest, "\n"));)
		found = !regexec(&wanted, line, 0, NULL, 0) && regexec(&unwanted, line, 0, NULL, 0);
	regfree(&wanted);
	regfree(&unwanted);
	return found;
}

static main_function *shell_main;

static int enter_engine(int argc, char **argv, char **envp UNUSED)
{
	return engine_main(shell_main, argc, argv);
}

typedef int libc_start(main_function *, int, char **, void *, void *, void *, void *);

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's name */
libc_start __libc_start_main;

int __libc_start_main(main_function *shell, int argc, char **argv, void *init, void *fini,
		      void *loader_fini, void *stack)
{
	shell_main = shell;
	return ((libc_start *)dlsym(RTLD_NEXT, __func__))(enter_engine, argc, argv, init, fini,
							  loader_fini, stack);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
