#include "host/record.h"

#include <ctype.h>
#include <fcntl.h>
#include <systemd/sd-journal.h>
#include <time.h>

#include "base/json_write.h"
#include "host/log.h"
#include "host/names.h"
#include "host/worker.h"

static const char *log_path; /* NULL for the journal */
static struct worker writer;
static int log_fd = -1; /* the writer's, once that has started */
static _Atomic uint64_t lost;

static int open_log(void)
{
	int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC, 0600);

	TRY_SYS(fd);
	close_fd(&log_fd);
	log_fd = fd;
	return 0;
}

int records_open(const char *path)
{
	log_path = path;
	return path ? open_log() : 0;
}

int records_start(void)
{
	TRY(names_start());
	return worker_start(&writer, "audit");
}

static void open_again(void *context UNUSED)
{
	int r = open_log();

	if (r < 0)
		log_line("open %s again: %s; keeping the old file", log_path, strerror(-r));
}

void records_reopen(void)
{
	if (log_path && worker_give(&writer, open_again, NULL) < 0)
		log_line("open %s again: the old file is stalled", log_path);
}

uint64_t records_lost(void)
{
	return lost;
}

void records_flush(void)
{
	if (!worker_wait(&writer, 8 * WORKER_PATIENCE_MS))
		log_line("%zu audit records are lost, as their sink is stalled",
			 (size_t)writer.pending);
}

/* Takes over `field`. */
static void add_field(struct record *record, char *field)
{
	if (record->count == MAX_RECORD_FIELDS)
		abort();
	record->fields[record->count++] = (struct iovec){ printable(field), strlen(field) };
}

void record_add(struct record *record, const char *key, const char *text, bool quoted)
{
	if (!*text)
		return;
	if (log_path) {
		(quoted ? json_add_text : json_add_raw)(&record->line, key, text);
		return;
	}
	char *field = format("SNIP_%s=%s", key, text);
	for (char *at = field; *at != '='; at++)
		*at = (char)toupper((unsigned char)*at);
	add_field(record, field);
}

void record_add_number(struct record *record, const char *key, uint64_t number, unsigned divisor)
{
	char text[32];

	record_add(record, key, FORMAT(text, "%.15g", (double)number / divisor), false);
}

struct record *record_begin(uid_t uid, pid_t pid, const char *status)
{
	struct record *record = must(calloc(1, sizeof(*record)));
	char date[32], text[48];
	struct timespec now;
	struct tm utc;

	record->uid = uid;
	clock_gettime(CLOCK_REALTIME, &now);
	(void)strftime(date, sizeof(date), "%FT%T", gmtime_r(&now.tv_sec, &utc));
	buffer_puts(&record->line, "{");
	record_add(record, "time", FORMAT(text, "%s.%03ldZ", date, now.tv_nsec / 1000000), true);
	record_add_number(record, "uid", uid, 1);
	record_add_number(record, "pid", (uint64_t)pid, 1);
	record_add(record, "status", status, true);
	if (!log_path) {
		add_field(record, format("MESSAGE=uid %u: %s", uid, status));
		add_field(record, format("PRIORITY=%d", LOG_INFO));
		add_field(record, format("SYSLOG_IDENTIFIER=snipd"));
	}
	return record;
}

/* A line that only partly fits is taken back, so that the next one starts on a line of its own. */
static int append_line(struct buffer *line)
{
	off_t end = lseek(log_fd, 0, SEEK_END);

	buffer_puts(line, "}\n");
	int r = write_all(log_fd, line->data, line->size);
	if (r < 0 && end >= 0)
		TRY_SYS(ftruncate(log_fd, end));
	return r;
}

static void settle(struct record *record, int result)
{
	static atomic_bool failing;

	if (!atomic_exchange(&failing, result < 0) && result < 0)
		log_line("audit records are being lost: %s", strerror(-result));
	lost += result < 0;
	buffer_free(&record->line);
	for (int i = 0; i < record->count; i++)
		free(record->fields[i].iov_base);
	free(record);
}

static void write_record(void *context)
{
	struct record *record = context;

	record_add(record, "user", name_of(record->uid), true);
	settle(record, log_path ? append_line(&record->line)
				: sd_journal_sendv(record->fields, record->count));
}

void record_finish(struct record *record)
{
	if (worker_give(&writer, write_record, record) < 0)
		settle(record, -ENOBUFS);
}
