#include "runners/common/wall.h"

#include "base/json_write.h"

#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#define MAX_MESSAGE 2000

static int report_fd;

static void raise_wall(void)
{
	static struct sock_filter rules[BPF_MAXINSNS];

	int fd = open("/snip/wall", O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, rules, sizeof(rules));
	if (size < 0)
		err(126, "read /snip/wall");
	close(fd);

	struct sock_fprog filter = { .len = (size_t)size / sizeof(*rules), .filter = rules };
	/* A positive result names a thread that could not follow. */
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) != 0)
		err(126, "load /snip/wall");
}

struct job wall_enter(void)
{
	report_fd = open("/snip/out/report", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
	if (report_fd < 0)
		err(126, "open /snip/out/report");
	raise_wall();

	struct job job = job_wait();
	job.source = job.source ? job.source : "";
	job.input = job.input ? job.input : "null";
	return job;
}

static _Noreturn void finish(struct buffer *line, char code)
{
	const char done[] = { 'D', code };

	buffer_puts(line, "\n");
	if (write_all(report_fd, line->data, line->size) < 0) {
		warn("write /snip/out/report");
		_exit(126);
	}
	(void)write_all(JOB_FD, done, sizeof(done));
	_exit(code);
}

void wall_succeed(const char *value)
{
	struct buffer line = { 0 };

	if (!value || !*value)
		wall_fail("emit was never called: call emit(value) exactly once");
	buffer_puts(&line, "value ");
	buffer_puts(&line, value);
	finish(&line, 0);
}

char *wall_text(const char *data, size_t size)
{
	struct buffer text = { 0 };

	buffer_puts(&text, "");
	for (size_t i = 0; i < size && text.size <= MAX_MESSAGE; i++)
		if (data[i])
			buffer_add(&text, data + i, 1);
		else
			buffer_puts(&text, "\\0");
	return text.data;
}

void wall_fail(const char *message)
{
	struct buffer line = { 0 };

	if (strlen(message) > MAX_MESSAGE)
		message = format("%.*s [cut]", MAX_MESSAGE, message);
	buffer_puts(&line, "message ");
	json_put_string(&line, message, strlen(message));
	finish(&line, 1);
}
