/* snipctl doctor: reaches the daemon, then tries each protection, runtime and database. */
#include "snipctl/doctor.h"

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"
#include "snipctl/samples.h"

void doctor_report(struct doctor *doctor, enum finding finding, const char *name,
		   const char *detail, const char *mend)
{
	static const char *const states[] = { "ok", "untried", "failed" };
	auto_free char *line =
		format("%-8s %-22s %s", finding == FINDING_FAILED ? "FAILED" : states[finding],
		       name, detail);
	auto_buffer struct buffer out = { 0 };
	bool mendable = mend && finding == FINDING_FAILED;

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
		buffer_puts(&out, "\n         To mend it: ");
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

static bool is_engine(struct json language, const char *engine)
{
	return json_equals(json_get(language, "name"), engine) ||
	       json_equals(json_get(language, "engine"), engine);
}

/* A language that policy added has no sample, and must at least run an empty program. */
static void try_runtime(struct doctor *doctor, const char *name, struct json language,
			struct json tier, const char *database)
{
	auto_buffer struct buffer request = { 0 }, store = { 0 };
	struct label language_name = reply_label(language, "name");
	const struct sample *sample = sample_for(language);
	bool pure = json_is_true(json_get(tier, "pure"));
	const char *code = !sample ? NULL : pure ? sample->pure : sample->plain;

	/* SQLite does not look at its file until a query needs to. */
	if (database && is_engine(language, "sqlite"))
		code = "select 6 * 7, count(*) from sqlite_master;";
	buffer_puts(&request, "{");
	json_add_text(&request, "language", language_name.text);
	json_add_text(&request, "tier", reply_label(tier, "name").text);
	json_add_text(&request, "code", code ? code : "\n");
	request_add_text(&request, "database", database);
	buffer_puts(&request, "}");

	struct json reply = request_ask(request.data, &store);
	bool answered = strstr(reply_label(reply, pure ? "value" : "stdout").text, "42");
	if (json_equals(json_get(reply, "status"), "ok") && (answered || !code)) {
		doctor_report(doctor, FINDING_OK, name,
			      code ? "it works out 6 * 7" : "it runs an empty program", NULL);
		return;
	}

	auto_free char *outcome = doctor_outcome(reply);
	auto_free char *mend = format("check the command, mounts and limits in 'snipctl policy "
				      "--lang %s', and the daemon's log",
				      language_name.text);
	doctor_report(doctor, FINDING_FAILED, name, outcome,
		      database ? "check its section in policy, and that its file or server is there"
			       : mend);
}

/* The first tier of this language that is pure, or that is not. */
static struct json first_tier(const struct doctor *doctor, struct json language, bool pure)
{
	FOR_EACH_ITEM(name, json_get(language, "tiers")) {
		struct json tier = info_tier(doctor->info, label_of(name).text);

		if (json_is_true(json_get(tier, "pure")) == pure)
			return tier;
	}
	return (struct json){ 0 };
}

static void check_language(struct doctor *doctor, struct json language)
{
	struct json plain = first_tier(doctor, language, false);
	struct json pure = first_tier(doctor, language, true);
	struct label name = reply_label(language, "name");

	if (!json_is_true(json_get(language, "available"))) {
		doctor_report(doctor, FINDING_FAILED, name.text, "its runtime is not installed",
			      reply_label(language, "install").text);
		return;
	}
	if (is_engine(language, "postgres"))
		doctor_report(doctor, FINDING_OK, name.text,
			      "psql is installed; it is tried with each of its databases", NULL);
	else if (plain.text)
		try_runtime(doctor, name.text, language, plain, NULL);
	if (pure.text) {
		auto_free char *title = format("%s, %s", name.text, reply_label(pure, "name").text);

		try_runtime(doctor, title, language, pure, NULL);
	}
}

static void check_database(struct doctor *doctor, struct json database)
{
	struct label name = reply_label(database, "name");
	struct json engine = info_language(doctor->info, reply_label(database, "engine").text);
	struct json tier = first_tier(doctor, engine, false);
	auto_free char *title = format("database %s", name.text);

	if (tier.text)
		try_runtime(doctor, title, engine, tier, name.text);
	else
		doctor_report(doctor, FINDING_UNTRIED, title, "you may not use its engine", NULL);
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
	doctor_check_protections(doctor);
	FOR_EACH_ITEM(language, json_get(doctor->info, "languages"))
		check_language(doctor, language);
	FOR_EACH_ITEM(database, json_get(doctor->info, "databases"))
		check_database(doctor, database);
}

int command_doctor(const struct options *options)
{
	struct doctor doctor = { .json = options->json };
	auto_buffer struct buffer out = { 0 };

	examine(&doctor);
	if (options->json)
		buffer_printf(&out, "{\"checks\":[%s]}\n", doctor.checks.data);
	else
		buffer_printf(&out, "\n%u ok, %u failed, %u untried\n", doctor.counts[FINDING_OK],
			      doctor.counts[FINDING_FAILED], doctor.counts[FINDING_UNTRIED]);
	screen_print(&out);
	buffer_free(&doctor.checks);
	return doctor.counts[FINDING_FAILED] ? 1 : 0;
}
