#include "runners/sql/script.h"

#include <fcntl.h>
#include <stdarg.h>

static const struct signature {
	const char *engine, *title, *magic;
	size_t offset;
} signatures[] = {
	{ "sqlite", "SQLite", "SQLite format 3", 0 },
	{ "duckdb", "DuckDB", "DUCK", 8 },
};

void (*script_exit)(int code) = exit;
static int failure_code = EXIT_FAILURE;

void script_fail(const char *pattern, ...)
{
	char *text = NULL;
	va_list args;

	result_end();
	va_start(args, pattern);
	int size = vasprintf(&text, pattern, args);
	va_end(args);
	(void)fprintf(stderr, "%s\n", (char *)must(size < 0 ? NULL : text));
	free(text);
	script_exit(failure_code);
	abort();
}

/* An engine would make a mistyped name a new database, and call another engine's file corrupt. */
void script_check_database(const char *path, const char *engine)
{
	char head[16] = "";

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int r = or_errno(fd < 0 ? fd : read(fd, head, sizeof(head)));
	close_fd(&fd);
	if (r == -ENOENT)
		script_fail("database %s does not exist: send it with the request, or give the "
			    "workspace that holds it",
			    path);
	if (r < 0)
		script_fail("database %s: %s", path, strerror(-r));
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

void script_set_up(void)
{
	/* A run may be killed at any moment, and what the shell printed must not die with it. */
	(void)setvbuf(stdout, NULL, _IOLBF, 0);
	job_set_variable("LD_PRELOAD");
	(void)atexit(result_close);
}

static void set_buffering(bool is_buffered)
{
	static char buffer[BUFSIZ];
	static bool was_buffered;

	if (is_buffered != was_buffered)
		(void)setvbuf(stdout, buffer, is_buffered ? _IOFBF : _IOLBF, sizeof(buffer));
	was_buffered = is_buffered;
}

void script_load(struct script *script, const struct job *job, const char *file)
{
	const char *name = getenv("SNIP_FORMAT") ?: "csv", *mode = getenv("SNIP_DATABASE_MODE");

	*script = (struct script){
		.file = file,
		.database = getenv("SNIP_DATABASE"),
		.read_only = mode && same(mode, "ro"),
	};
	set_buffering(job->is_buffered);
	if (job->is_checker)
		failure_code = EXIT_CHECKER_FAILED;
	if (job->arg_count)
		script_fail("SQL takes no arguments");
	int r = result_open(name, &script->format);
	if (r < 0)
		script_fail("format %s: %s", name, strerror(-r));
	r = read_file(file, &script->text);
	if (r < 0)
		script_fail("read %s: %s", file, strerror(-r));
}

struct script script_wait(const char *engine)
{
	struct script script;

	script_set_up();
	struct job job = job_wait();
	job_enter(&job);
	script_load(&script, &job, job.file);
	if (script.database)
		script_check_database(script.database, engine);
	return script;
}
