#include "runners/common/call.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio_ext.h>
#include <sys/mman.h>

/* Out of the way of the numbers that scripts choose for their own redirections. */
#define CHANNEL_FLOOR 500

struct shadowed {
	char *name, *value; /* no value if it was not set */
};

static int channel = -1, source_fd = -1;
static pid_t owner;
static struct job job;
static bool has_file;
static struct shadowed *shadowed;
static size_t shadowed_count;
static void (*on_change)(const char *name);

static void open_channel(void)
{
	owner = getpid();
	channel = fcntl(JOB_FD, F_DUPFD_CLOEXEC, MIN(CHANNEL_FLOOR, getdtablesize() - 1));
	close(JOB_FD);
	if (write_all(channel, "R", 1) < 0)
		_exit(EXIT_CANNOT_RUN);
}

/* Python takes an empty value for none. It goes first, so that the request's own wins. */
static void let_python_buffer(void)
{
	char *carried = "PYTHONUNBUFFERED=";

	/* There is a place for each of the job's fields, and its source is no variable. */
	for (char **variable = job.variables; carried; variable++) {
		char *next = *variable;

		*variable = carried;
		carried = next;
	}
}

const struct job *call_begin(void)
{
	auto_fds struct fds pipes = { 0 };
	bool is_first = !owner;

	if (is_first)
		open_channel();
	job = job_receive(channel, &pipes);
	if (pipes.count != 3 || !job.source)
		errx(EXIT_CANNOT_RUN, "a call came without its pipes or its source");
	if (job.is_buffered)
		let_python_buffer();
	/* Where a snippet closed one of the three, a pipe has arrived in its place. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		dup2(pipes.fd[fd], fd);
		(void)fcntl(fd, F_SETFD, 0);
		if (pipes.fd[fd] <= STDERR_FILENO)
			pipes.fd[fd] = -1;
	}
	__fpurge(stdin);
	clearerr(stdin);
	if (is_first && chdir(job.directory) < 0)
		err(EXIT_CANNOT_RUN, "enter %s", job.directory);
	return &job;
}

void call_await(void)
{
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, -1));
}

/* In bash these are the shell's own functions, which act on its variables. */
static void set_variable(const char *name, const char *value)
{
	if (value)
		setenv(name, value, 1);
	else
		unsetenv(name);
	if (on_change)
		on_change(name);
}

void call_export(char *(*look_up)(const char *name), void (*changed)(const char *name))
{
	on_change = changed;
	for (char **variable = job.variables; *variable; variable++) {
		char *name = must(strndup(*variable, strcspn(*variable, "=")));
		const char *before = look_up(name);

		shadowed = must(reallocarray(shadowed, shadowed_count + 1, sizeof(*shadowed)));
		shadowed[shadowed_count++] =
			(struct shadowed){ name, before ? must(strdup(before)) : NULL };
		set_variable(name, *variable + strlen(name) + 1);
	}
}

const char *call_source_file(void)
{
	static char path[32];
	auto_close int fd = open(job.file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	has_file = fd >= 0;
	if (has_file && write_all(fd, job.source, strlen(job.source)) == 0)
		return job.file;
	auto_close int memory = memfd_create("snippet", MFD_CLOEXEC);
	source_fd = fcntl(memory, F_DUPFD_CLOEXEC, MIN(CHANNEL_FLOOR, getdtablesize() / 2));
	int r = source_fd < 0 ? -errno : write_all(source_fd, job.source, strlen(job.source));

	/* A part of the source must not run. The path then leads nowhere. */
	if (r < 0) {
		warnx("write the snippet: %s", strerror(-r));
		close_fd(&source_fd);
	}
	return FORMAT(path, "/proc/self/fd/%d", source_fd);
}

bool call_is_ours(void)
{
	return getpid() == owner;
}

void call_end(int exit_code)
{
	const char answer[] = { 'D', (char)exit_code };

	(void)fflush(NULL);
	while (shadowed_count) {
		struct shadowed *last = &shadowed[--shadowed_count];

		set_variable(last->name, last->value);
		free(last->name);
		free(last->value);
	}
	if (has_file)
		unlink(job.file);
	has_file = false;
	close_fd(&source_fd);
	job_free(&job);
	if (!call_is_ours() || write_all(channel, answer, sizeof(answer)) < 0)
		_exit(exit_code);
}
