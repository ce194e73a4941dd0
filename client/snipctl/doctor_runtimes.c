/* The part of `snipctl doctor` that tries each language, its sessions, and each database. */
#include <inttypes.h>

#include "base/json_write.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "snipctl/doctor.h"
#include "snipctl/samples.h"

/* In a refusal, from the daemon or from a runner, this leads to the command. */
#define HOW_TO_INSTALL ". To install it: "
/* From here up, a shell or the sandbox says that the program did not run, or was killed. */
#define FIRST_EXIT_NOT_ITS_OWN 126

struct trial {
	const char *title;
	struct json language, tier;
	const char *database, *session; /* either may be NULL */
};

static bool is_engine(struct json language, const char *engine)
{
	return json_equals(json_get(language, "name"), engine) ||
	       json_equals(json_get(language, "engine"), engine);
}

static bool is_pure(const struct trial *trial)
{
	return json_is_true(json_get(trial->tier, "pure"));
}

/* A program that gives 42, or NULL. */
static const char *program_for(const struct trial *trial)
{
	const struct sample *sample = sample_for(trial->language);

	/* SQLite does not look at its file until a query needs to. */
	if (trial->database && is_engine(trial->language, "sqlite"))
		return "select 6 * 7, count(*) from sqlite_master;";
	if (is_pure(trial))
		return sample ? sample->pure : NULL;
	return sample_by_extension(trial->language) ?: sample ? sample->plain : NULL;
}

static struct json run(const struct trial *trial, const char *code, struct buffer *store)
{
	auto_buffer struct buffer request = { 0 };

	buffer_puts(&request, "{");
	json_add_text(&request, "language", reply_label(trial->language, "name").text);
	json_add_text(&request, "tier", reply_label(trial->tier, "name").text);
	json_add_text(&request, "code", code);
	request_add_text(&request, "database", trial->database);
	request_add_text(&request, "session", trial->session);
	buffer_puts(&request, "}");
	return request_ask(request.data, store);
}

static bool has_status(struct json reply, const char *status)
{
	return json_equals(json_get(reply, "status"), status);
}

static void report_failure(struct doctor *doctor, const struct trial *trial, struct json reply)
{
	struct json code = json_get(json_get(reply, "error"), "code");
	struct label message = reply_label(json_get(reply, "error"), "message");
	char *command = strstr(message.text, HOW_TO_INSTALL);
	auto_free char *outcome = doctor_outcome(reply);
	auto_free char *mend = format("check the command, mounts and limits in 'snipctl policy "
				      "--lang %s', and the daemon's log",
				      reply_label(trial->language, "name").text);

	if (command) {
		*command = '\0';
		command += strlen(HOW_TO_INSTALL);
		command[strcspn(command, "\n")] = '\0';
		/* A database that policy names is not optional, so neither is its engine. */
		doctor_report(doctor, trial->database ? FINDING_FAILED : FINDING_MISSING,
			      trial->title, message.text, command);
	} else if (trial->session &&
		   (json_equals(code, "forbidden") || json_equals(code, "busy"))) {
		doctor_report(doctor, FINDING_UNTRIED, trial->title, outcome, NULL);
	} else {
		doctor_report(doctor, FINDING_FAILED, trial->title, outcome,
			      trial->database ? "check its section in policy, and that its file or "
						"server is there"
					      : mend);
	}
}

/*
 * A language that an administrator added may have no sample, or may extend one whose sample it
 * cannot read. An empty program then shows that it starts. Returns true if it passed.
 */
static bool try_runtime(struct doctor *doctor, const struct trial *trial)
{
	auto_buffer struct buffer store = { 0 }, empty_store = { 0 };
	const char *program = program_for(trial);
	struct json reply = run(trial, program ?: "\n", &store);
	bool borrowed = program && !trial->database && !sample_is_shipped(trial->language) &&
			!sample_by_extension(trial->language);

	if (program && has_status(reply, "ok") &&
	    strstr(reply_label(reply, is_pure(trial) ? "value" : "stdout").text, "42")) {
		doctor_report(doctor, FINDING_OK, trial->title, "it works out 6 * 7", NULL);
		return true;
	}
	if (borrowed ? has_status(run(trial, "\n", &empty_store), "ok")
		     : !program && has_status(reply, "ok")) {
		doctor_report(doctor, FINDING_OK, trial->title, "it runs an empty program", NULL);
		return true;
	}
	if (!program && has_status(reply, "error") && *reply_label(reply, "stderr").text &&
	    reply_number(reply, "exit_code") < FIRST_EXIT_NOT_ITS_OWN) {
		auto_free char *outcome = doctor_outcome(reply);
		auto_free char *detail = format(
			"it starts, but doctor has only an empty program for it, and %s", outcome);

		doctor_report(doctor, FINDING_UNTRIED, trial->title, detail, NULL);
		return false;
	}
	report_failure(doctor, trial, reply);
	return false;
}

static void try_session(struct doctor *doctor, struct trial trial)
{
	auto_free char *title = format("%s, session", trial.title);
	auto_free char *name = format("doctor-%d-%" PRIu64, getpid(), now_us());
	auto_free char *closing = format("{\"op\":\"session_close\",\"session\":\"%s\"}", name);
	auto_buffer struct buffer store = { 0 };

	trial.title = title;
	trial.session = name;
	try_runtime(doctor, &trial);
	request_ask(closing, &store);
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
	struct label name = reply_label(language, "name");
	struct trial plain = { name.text, language, .tier = first_tier(doctor, language, false) };
	struct json pure = first_tier(doctor, language, true);

	/* Policy ships with more languages than a machine needs. One that was added is wanted. */
	if (!json_is_true(json_get(language, "available"))) {
		doctor_report(doctor,
			      sample_is_shipped(language) ? FINDING_MISSING : FINDING_FAILED,
			      name.text, "its runtime is not installed",
			      reply_label(language, "install").text);
		return;
	}
	if (is_engine(language, "postgres"))
		doctor_report(doctor, FINDING_OK, name.text,
			      "psql is installed; it is tried with each of its databases", NULL);
	else if (plain.tier.text && try_runtime(doctor, &plain) &&
		 json_is_true(json_get(language, "sessions")))
		try_session(doctor, plain);
	if (pure.text) {
		auto_free char *title = format("%s, %s", name.text, reply_label(pure, "name").text);

		try_runtime(doctor, &(struct trial){ title, language, .tier = pure });
	}
}

static void check_database(struct doctor *doctor, struct json database)
{
	struct label name = reply_label(database, "name");
	struct json engine = info_language(doctor->info, reply_label(database, "engine").text);
	struct json tier = first_tier(doctor, engine, false);
	auto_free char *title = format("database %s", name.text);

	if (tier.text)
		try_runtime(doctor, &(struct trial){ title, engine, tier, .database = name.text });
	else
		doctor_report(doctor, FINDING_UNTRIED, title, "you may not use its engine", NULL);
}

void doctor_check_runtimes(struct doctor *doctor)
{
	FOR_EACH_ITEM(language, json_get(doctor->info, "languages"))
		check_language(doctor, language);
	FOR_EACH_ITEM(database, json_get(doctor->info, "databases"))
		check_database(doctor, database);
}
