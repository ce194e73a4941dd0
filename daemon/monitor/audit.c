#include "monitor/audit.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/uio.h>
#include <systemd/sd-journal.h>
#include <time.h>

#include "base/json_write.h"
#include "host/log.h"
#include "host/worker.h"
#include "wire/facts.h"

#define MAX_FIELDS (24 + MAX_ASK_FIELDS)
#define MAX_TALLIES 64

/* The same fields, as one line of JSON and as the journal's. */
struct record {
	struct buffer line;
	struct iovec fields[MAX_FIELDS];
	int count;
};

struct tally {
	struct denial denial;
	uint64_t count;
};

static const char *log_path; /* NULL for the journal */
static struct worker writer;
static int log_fd = -1; /* the writer's, once that has started */
static uint64_t results[STATUSES], refusals[REFUSAL_CODES];
static _Atomic uint64_t lost;
static struct tally tallies[MAX_TALLIES]; /* the commonest first */

static int open_log(void)
{
	int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_NOCTTY | O_CLOEXEC, 0600);

	TRY_SYS(fd);
	close_fd(&log_fd);
	log_fd = fd;
	return 0;
}

int audit_open(const char *path)
{
	log_path = path;
	return path ? open_log() : 0;
}

int audit_start(void)
{
	return worker_start(&writer, "audit");
}

static void open_again(void *context UNUSED)
{
	int r = open_log();

	if (r < 0)
		log_line("open %s again: %s; keeping the old file", log_path, strerror(-r));
}

void audit_reopen(void)
{
	if (log_path && worker_give(&writer, open_again, NULL) < 0)
		log_line("open %s again: the old file is stalled", log_path);
}

void audit_flush(void)
{
	if (!worker_wait(&writer, 8 * WORKER_PATIENCE_MS))
		log_line("%zu audit records are lost, as their sink is stalled",
			 (size_t)writer.pending);
}

/* Takes over `field`. */
static void add_field(struct record *record, char *field)
{
	record->fields[record->count++] = (struct iovec){ printable(field), strlen(field) };
}

static void add(struct record *record, const char *key, const char *text, bool quoted)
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

static void add_number(struct record *record, const char *key, uint64_t number, unsigned divisor)
{
	char text[32];

	add(record, key, FORMAT(text, "%.15g", (double)number / divisor), false);
}

static void add_lines(struct record *record, const char *key, const char *lines)
{
	auto_buffer struct buffer list = { 0 };

	for (size_t length; *lines; lines += length + (lines[length] != '\0')) {
		buffer_puts(&list, list.size ? "," : "[");
		json_put_string(&list, lines, length = strcspn(lines, "\n"));
	}
	buffer_puts(&list, list.size ? "]" : "");
	add(record, key, list.data, false);
}

static void begin(struct record *record, const struct peer *peer, const struct ask *ask,
		  const char *status)
{
	char date[32], text[2 * sizeof(ask->code_sha256) + 1] = "";
	struct timespec now;
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &now);
	(void)strftime(date, sizeof(date), "%FT%T", gmtime_r(&now.tv_sec, &utc));
	buffer_puts(&record->line, "{");
	add(record, "time", FORMAT(text, "%s.%03ldZ", date, now.tv_nsec / 1000000), true);
	add_number(record, "uid", peer->identity.uid, 1);
	add_number(record, "pid", (uint64_t)peer->pid, 1);
	add(record, "status", status, true);
	if (!log_path) {
		add_field(record, format("MESSAGE=uid %u: %s", peer->identity.uid, status));
		add_field(record, format("PRIORITY=%d", LOG_INFO));
		add_field(record, format("SYSLOG_IDENTIFIER=snipd"));
	}
	if (!ask)
		return;
	FOR_EACH_FIELD(field)
		if (field->type == FIELD_MOUNTS)
			add_lines(record, field->name, ask_text(ask, field));
		else if (field->audited)
			add(record, field->name, ask_text(ask, field), true);
	for (size_t i = 0; i < sizeof(ask->code_sha256); i++)
		format_into(text + 2 * i, 3, "%02x", ask->code_sha256[i]);
	add(record, "step", ask->step == STEP_COMPILE ? "compile" : "", true);
	add(record, "code_sha256", ask->type == ASK_EXEC ? text : "", true);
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

	settle(record, log_path ? append_line(&record->line)
				: sd_journal_sendv(record->fields, record->count));
}

/* Takes over what the record holds. */
static void finish(const struct record *record)
{
	struct record *copy = memcpy(must(malloc(sizeof(*copy))), record, sizeof(*copy));

	if (worker_give(&writer, write_record, copy) < 0)
		settle(copy, -ENOBUFS);
}

/* When the table is full, the rarest entry makes way. */
static void count_denial(const struct denial *denial)
{
	struct tally *tally = tallies;

	while (tally < tallies + MAX_TALLIES - 1 && tally->count &&
	       memcmp(&tally->denial, denial, sizeof(*denial)) != 0)
		tally++;
	if (memcmp(&tally->denial, denial, sizeof(*denial)) != 0)
		*tally = (struct tally){ *denial, 0 };
	for (tally->count++; tally > tallies && tally->count > tally[-1].count; tally--) {
		struct tally rarer = tally[-1];

		tally[-1] = *tally;
		*tally = rarer;
	}
}

static void add_network(struct record *record, const struct proxy_tally *network)
{
	auto_buffer struct buffer text = { 0 };

	buffer_puts(&text, "{");
	json_add_number(&text, "connections", network->connections);
	json_add_number(&text, "bytes_sent", network->bytes_sent);
	json_add_number(&text, "bytes_received", network->bytes_received);
	json_add_raw(&text, "hosts", "[");
	for (size_t i = 0; i < MAX_TALLIED_HOSTS && *network->reached[i]; i++)
		json_add_text(&text, NULL, network->reached[i]);
	buffer_puts(&text, "]}");
	add(record, "network", text.data, false);
}

void audit_run(const struct peer *peer, const struct ask *ask, const struct verdict *verdict,
	       const struct proxy_tally *network)
{
	auto_buffer struct buffer denials = { 0 };
	struct record record = { 0 };

	results[verdict->status]++;
	begin(&record, peer, ask, status_names[verdict->status]);
	add_number(&record, "exit_code", (uint64_t)verdict->exit_code, 1);
	add_number(&record, "duration_ms", verdict->duration_us, 1000);
	add_number(&record, "queue_ms", verdict->queue_us, 1000);
	add_number(&record, "cpu_ms", verdict->cpu_us, 1000);
	add_number(&record, "cpu_wait_ms", verdict->cpu_wait_us, 1000);
	add_number(&record, "memory_peak_bytes", verdict->memory_peak_bytes, 1);
	add(&record, "fault", fault_names[verdict->fault], true);
	add(&record, "session_state", session_states[verdict->session], true);
	if (network)
		add_network(&record, network);
	json_add_denials(&denials, verdict);
	add(&record, "denials", denials.size ? strchr(denials.data, '[') : "", false);
	for (size_t i = 0; i < verdict->denial_count; i++)
		count_denial(&verdict->denials[i]);
	finish(&record);
}

void audit_refusal(const struct peer *peer, const struct ask *ask, enum refusal_code code)
{
	struct record record = { 0 };

	refusals[code]++;
	begin(&record, peer, ask, refusal_names[code]);
	finish(&record);
}

void audit_add_counters(struct buffer *facts, bool with_hosts)
{
	for (size_t i = 0; i < STATUSES; i++)
		row_add(facts, FACT_RESULTS, DECIMAL(i), DECIMAL(results[i]));
	for (size_t i = 0; i < REFUSAL_CODES; i++)
		row_add(facts, FACT_REFUSALS, DECIMAL(i), DECIMAL(refusals[i]));
	row_add(facts, FACT_AUDIT, DECIMAL(lost));
	for (const struct tally *t = tallies; t < tallies + MAX_TALLIES && t->count; t++)
		if (with_hosts || !same(t->denial.kind, "host"))
			row_add(facts, FACT_DENIAL, t->denial.kind, t->denial.what, t->denial.rule,
				DECIMAL(t->count));
}
