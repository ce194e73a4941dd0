/* snipctl doctor: reaches the daemon, then tries each protection, runtime and database. */
#include "snipctl/doctor.h"

#include "base/json_write.h"
#include "lib/connection.h"
#include "lib/reply.h"
#include "lib/screen.h"
#include "snipctl/commands.h"

void doctor_report(struct doctor *doctor, enum finding finding, const char *name,
		   const char *detail, const char *mend)
{
	static const char *const states[] = { "ok", "untried", "missing", "failed" };
	auto_free char *line =
		format("%-8s %-22s %s", finding == FINDING_FAILED ? "FAILED" : states[finding],
		       name, detail);
	auto_buffer struct buffer out = { 0 };
	bool mendable = mend && *mend && finding >= FINDING_MISSING;

	doctor->counts[finding]++;
	if (doctor->json) {
		json_add_raw(&doctor->checks, NULL, "{");
		json_add_text(&doctor->checks, "name", name);
		json_add_text(&doctor->checks, "state", states[finding]);
		json_add_text(&doctor->checks, "detail", detail);
		if (mendable)
			json_add_text(&doctor->checks, "mend", mend);
		buffer_puts(&doctor->checks, "}");
		return;
	}
	screen_quote(&out, line);
	if (mendable) {
		buffer_printf(&out, "\n         To %s it: ",
			      finding == FINDING_MISSING ? "install" : "mend");
		screen_quote(&out, mend);
	}
	buffer_puts(&out, "\n");
	screen_print(&out);
}

char *doctor_outcome(struct json reply)
{
	struct json error = json_get(reply, "error");
	struct label errors = reply_label(reply, "stderr");
	char *end = errors.text + strlen(errors.text);

	if (error.text)
		return format("refused: %s", reply_label(error, "message").text);
	while (end > errors.text && end[-1] == '\n')
		*--end = '\0';

	const char *last = strrchr(errors.text, '\n');
	return format("the run ended with status %s%s%s", reply_label(reply, "status").text,
		      *errors.text ? ": " : "", last ? last + 1 : errors.text);
}

static void check_reload(struct doctor *doctor, struct connection *connection)
{
	auto_buffer struct buffer store = { 0 };
	struct json status = { 0 };

	if (connection_ask(connection, "{\"op\":\"status\"}", &store, &status) < 0 ||
	    !json_is_true(json_get(status, "reload_failed")))
		return;

	struct label why = reply_label(status, "reload_error");
	auto_free char *detail =
		format("the last reload failed, so the policy from before it is in force%s%s",
		       *why.text ? ": " : "", why.text);
	doctor_report(doctor, FINDING_FAILED, "policy", detail,
		      "as root, correct what 'snipd --check' names, and reload snipd");
}

static void examine(struct doctor *doctor)
{
	auto_connection struct connection connection = CONNECTION_CLOSED;
	auto_buffer struct buffer store = { 0 };
	int r = connection_open(&connection);

	if (r == 0)
		r = connection_ask(&connection, "{\"op\":\"info\"}", &store, &doctor->info);
	if (r < 0) {
		doctor_check_host(doctor, r);
		return;
	}

	auto_free char *where = format("it answers at %s", connection_path());
	doctor_report(doctor, FINDING_OK, "daemon", where, NULL);
	if (json_get(doctor->info, "error").text) {
		doctor_check_access(doctor, json_get(doctor->info, "error"));
		return;
	}
	check_reload(doctor, &connection);
	doctor_check_protections(doctor);
	doctor_check_runtimes(doctor);
}

int command_doctor(const struct options *options)
{
	struct doctor doctor = { .json = options->json };
	auto_buffer struct buffer out = { 0 };

	examine(&doctor);
	if (options->json)
		buffer_printf(&out, "{\"checks\":[%s]}\n", doctor.checks.data);
	else
		buffer_printf(&out, "\n%u ok, %u failed, %u untried, %u missing\n",
			      doctor.counts[FINDING_OK], doctor.counts[FINDING_FAILED],
			      doctor.counts[FINDING_UNTRIED], doctor.counts[FINDING_MISSING]);
	screen_print(&out);
	buffer_free(&doctor.checks);
	return doctor.counts[FINDING_FAILED] ? 1 : 0;
}
