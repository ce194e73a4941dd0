#include "host/log.h"

#include <stdarg.h>

#include "host/worker.h"

static struct worker writer;
static bool started;
static atomic_size_t lost;

int log_start(void)
{
	TRY(worker_start(&writer, "log"));
	started = true;
	return 0;
}

void log_flush(void)
{
	if (started)
		worker_wait(&writer, 4 * WORKER_PATIENCE_MS);
}

static void write_line(void *context)
{
	auto_free char *line = context;
	size_t missed = atomic_exchange(&lost, 0);

	/* Not dprintf, whose lock a fork would wait for. */
	if (missed) {
		auto_free char *notice =
			format("snipd: %zu lines were lost, as stderr was stalled\n", missed);

		write_all(STDERR_FILENO, notice, strlen(notice));
	}
	write_all(STDERR_FILENO, line, strlen(line));
}

int log_line(const char *pattern, ...)
{
	char text[1024];
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(text, sizeof(text), pattern, args);
	va_end(args);

	char *line = format("snipd: %s\n", printable(text));
	if (!started) {
		write_line(line);
	} else if (worker_give(&writer, write_line, line) < 0) {
		lost++;
		free(line);
	}
	return -EPERM;
}

void log_cause(const struct cause *why)
{
	int number = (int)strtol(why->details[1], NULL, 10);

	if (why->type == CAUSE_STEP_FAILED || why->type == CAUSE_SHORT_OF_RESOURCES)
		log_line("%s: %s", why->details[0], strerror(number));
	if (why->type == CAUSE_RUNTIME_DIED)
		log_line("the %s runtime ended before it was ready, with wait status %#x",
			 why->details[0], number);
}
