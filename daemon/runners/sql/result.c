/*
 * Writes results out. Rows are gathered into large writes, and a thread sends on whatever has
 * waited a moment, so that a query which stalls and is killed has lost none of its rows.
 */
#include "runners/sql/result.h"

#include "runners/sql/layout.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>

#define REPORT_PATH "/snip/out/report"
#define WRITE_BYTES (32 * KIB)
#define FLUSH_INTERVAL_US 10000
#define TABLE_PATIENCE_US 300000

static const struct {
	const char *name;
	void (*add)(struct layout *layout);
} formats[] = {
	[FORMAT_CSV] = { "csv", layout_csv },
	[FORMAT_TABLE] = { "table", layout_table },
	[FORMAT_MARKDOWN] = { "markdown", layout_markdown },
	[FORMAT_JSON] = { "json", layout_json },
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct layout layout;
static enum format in_use;
static int out_fd = STDOUT_FILENO;
static uint64_t results, begun_us;
static uint64_t report_bytes, max_report_bytes = UINT64_MAX;

/* The caller holds the lock. */
static void flush(void)
{
	int r = layout.out.size ? write_all(out_fd, layout.out.data, layout.out.size) : 0;

	if (r < 0) {
		warnx("write the result: %s", strerror(-r));
		_exit(1);
	}
	buffer_free(&layout.out);
}

static void *flush_regularly(void *unused UNUSED)
{
	for (;;) {
		usleep(FLUSH_INTERVAL_US);
		pthread_mutex_lock(&lock);
		if (now_us() - begun_us > TABLE_PATIENCE_US)
			layout_release(&layout);
		flush();
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void report_cut(void)
{
	buffer_printf(&layout.out, "cut %" PRIu64 "\n", report_bytes);
}

void result_close(void)
{
	result_end();
	pthread_mutex_lock(&lock);
	if (report_bytes > max_report_bytes)
		report_cut();
	flush();
	if (out_fd != STDOUT_FILENO)
		close_fd(&out_fd);
	out_fd = STDOUT_FILENO;
	in_use = FORMAT_CSV;
	results = report_bytes = 0;
	max_report_bytes = UINT64_MAX;
	pthread_mutex_unlock(&lock);
}

int result_open(const char *name, enum format *chosen)
{
	while (!same(formats[in_use].name, name))
		if (++in_use == COUNT(formats))
			return -EINVAL;
	if (in_use == FORMAT_JSON) {
		max_report_bytes = strtoull(getenv("SNIP_MAX_OUTPUT") ?: "0", NULL, 10);
		out_fd = open(REPORT_PATH, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
		TRY_SYS(out_fd);
	}
	*chosen = in_use;
	return 0;
}

struct cell *result_begin(size_t columns)
{
	static bool flushing;
	pthread_t thread;

	(void)fflush(stdout);
	pthread_mutex_lock(&lock);
	if (!flushing)
		flushing = pthread_create(&thread, NULL, flush_regularly, NULL) == 0;
	if (results++ && (in_use == FORMAT_TABLE || in_use == FORMAT_MARKDOWN))
		buffer_puts(&layout.out, "\n");
	layout.cells = must(calloc(columns + 1, sizeof(*layout.cells)));
	layout.widths = must(calloc(columns + 1, sizeof(*layout.widths)));
	layout.columns = columns;
	begun_us = now_us();
	pthread_mutex_unlock(&lock);
	return layout.cells;
}

/* Takes back the line at `start` if it is past the cap. The first such line says so at once. */
static void keep_within_cap(size_t start)
{
	bool was_cut = report_bytes > max_report_bytes;

	report_bytes += layout.out.size - start;
	if (report_bytes <= max_report_bytes)
		return;
	layout.out.size = start;
	if (!was_cut)
		report_cut();
}

void result_add(void)
{
	pthread_mutex_lock(&lock);
	size_t start = layout.out.size;
	formats[in_use].add(&layout);
	layout.line++;
	keep_within_cap(start);
	if (layout.out.size >= WRITE_BYTES)
		flush();
	pthread_mutex_unlock(&lock);
}

void result_end(void)
{
	pthread_mutex_lock(&lock);
	layout_release(&layout);
	if (layout.drawn)
		layout_rule(&layout);
	flush();
	free(layout.cells);
	free(layout.widths);
	layout = (struct layout){ 0 };
	pthread_mutex_unlock(&lock);
}
