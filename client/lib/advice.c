/* Advice on denials, which are facts that the daemon reports. */
#include "lib/advice.h"

#include <inttypes.h>

#include "lib/hints.h"
#include "lib/limits.h"
#include "lib/reply.h"
#include "lib/screen.h"

/* The limits that only policy sets, and what a caller can do about each. */
static const struct fixed_limit {
	const char *key, *noun, *otherwise;
	const char *shown; /* its name among the `limits` of `info`, if it is there */
} fixed_limits[] = {
	{ "tasks", "processes and threads", "start fewer at once", NULL },
	{ "compile_memory", "the compiler's memory", NULL, NULL },
	{ "scratch", "scratch space", "write less", NULL },
	{ "output", "output", "print less", "output_bytes" },
	{ "output_lines", "lines of output", "print less", NULL },
	{ "stream", "streamed output", "print less", NULL },
	{ "network_connections", "network connections", "reuse a connection", NULL },
	{ "network_bytes", "network traffic", "transfer less", NULL },
	{ "files", "files", "fetch fewer", NULL },
	{ "files_size", "the size of files", "fetch less", NULL },
};

static uint64_t limit_in(const struct failure *f, const char *tier, const char *name)
{
	return reply_number(json_get(json_get(f->language, "limits"), tier), name);
}

static bool allows_more(const struct failure *f, struct json tier, const char *ceiling)
{
	return limit_in(f, reply_label(tier, "name").text, ceiling) >
	       limit_in(f, f->tier_name.text, ceiling);
}

/* `ceiling` may be NULL. */
static void offer_more(struct buffer *out, const struct failure *f, const char *ceiling,
		       const char *prefix, const char *key)
{
	auto_free char *remedy = format("raise %s%s", prefix, key);

	offer_tier(out, f, ceiling ? find_other_tier(f, allows_more, ceiling).text : "", remedy);
}

/* The verdict's own figure: only snipd knows a session's limit, and the caller's share. */
static uint64_t memory_to_ask_for(const struct failure *f, uint64_t otherwise)
{
	static const char lead[] = "; memory_mb may be up to ";
	struct label message = reply_label(f->result, "message");
	const char *figure = strstr(message.text, lead);

	if (strstr(message.text, "; that is the most"))
		return 0;
	return figure ? strtoull(figure + strlen(lead), NULL, 10) : otherwise;
}

static void advise_on_asking(struct buffer *out, const struct failure *f, const struct limit *limit)
{
	uint64_t asked = reply_number(f->run->request, limit->field);
	uint64_t had = asked ?: limit_in(f, f->tier_name.text, limit->field);
	uint64_t most = limit->ceiling ? limit_in(f, f->tier_name.text, limit->ceiling) : 0;
	uint64_t more = had < most ? most : 0;
	bool memory = same(limit->key, "memory");

	if (memory)
		more = memory_to_ask_for(f, more);
	if (f->compiling && f->run->by_model)
		offer_more(out, f, limit->field, "", limit->key);
	else if (more && f->run->by_model)
		buffer_printf(out, "ask for more with %s, up to %" PRIu64 "\n", limit->field, more);
	else if (more)
		buffer_printf(out, "ask for more with --%s, up to %s\n", limit->flag,
			      limit->unit->spell(more).text);
	else if (memory && json_get(f->result, "session_state").text)
		offer_tier(out, f, "", "raise max_memory or session_memory");
	else if (asked && !limit->ceiling && !f->run->by_model)
		buffer_printf(out, "raise or leave out --%s\n", limit->flag);
	else
		offer_more(out, f, limit->ceiling, most ? "max_" : "", limit->key);
}

static void advise_on_limit(struct buffer *out, struct failure *f, const char *key,
			    const char *rule)
{
	const char *base = starts_with(key, "max_") ? key + strlen("max_") : key;
	const struct limit *settable = NULL;
	struct fixed_limit fixed = { .noun = key };
	bool ended_it =
		*f->verdict.text && starts_with(reply_label(f->result, "status").text, base);

	/* For a compiler's run, these keys stand in for the ordinary ones. */
	if (f->compiling && same(base, "timeout"))
		key = base = "compile_timeout";
	if (f->compiling && same(base, "memory"))
		key = base = "compile_memory";
	for (size_t i = 0; i < limit_count; i++)
		if (same(limit_table[i].key, base))
			settable = &limit_table[i];
	for (size_t i = 0; i < COUNT(fixed_limits); i++)
		if (same(fixed_limits[i].key, base))
			fixed = fixed_limits[i];
	if (ended_it) {
		buffer_printf(out, "%s (%s): ", f->verdict.text, rule);
		*f->verdict.text = '\0';
	} else {
		buffer_printf(out,
			      "limit on %s reached (%s): ", settable ? settable->noun : fixed.noun,
			      rule);
	}
	if (settable) {
		advise_on_asking(out, f, settable);
		return;
	}
	if (fixed.otherwise)
		buffer_printf(out, "%s, or ", fixed.otherwise);
	offer_more(out, f, fixed.shown, "", key);
}

static void advise_on_denial(struct buffer *out, struct failure *f, struct json denial)
{
	struct label kind = reply_label(denial, "kind"), what = reply_label(denial, "what");
	struct label rule = reply_label(denial, "rule");

	if (!*rule.text)
		FORMAT(rule.text, "set by the request");
	if (same(kind.text, "limit")) {
		advise_on_limit(out, f, what.text, rule.text);
	} else if (same(kind.text, "host")) {
		buffer_printf(out, "host %s refused (%s): ", what.text, rule.text);
		offer_tier(out, f, find_other_tier(f, reaches_host, what.text).text,
			   "add it to allow_hosts");
	} else {
		bool pure = !is_not_pure(f, f->tier, NULL);

		buffer_printf(out, "%s %s blocked (%s): do without it, or ",
			      same(kind.text, "syscall") ? "system call" : kind.text, what.text,
			      rule.text);
		offer_tier(out, f, pure ? find_other_tier(f, is_not_pure, NULL).text : "",
			   "allow it");
	}
}

size_t advice_verdict_size(const struct buffer *errors, struct json result)
{
	static const char *const verdicts[] = { "snipd: timed out ", "snipd: used up its CPU ",
						"snipd: ran out of memory " };

	if (!errors->size || errors->data[errors->size - 1] != '\n')
		return 0;

	const char *before = memrchr(errors->data, '\n', errors->size - 1);
	const char *line = before ? before + 1 : errors->data;
	auto_free char *told = format("snipd: %s\n", reply_label(result, "message").text);

	for (size_t i = 0; i < COUNT(verdicts); i++)
		if (starts_with(line, verdicts[i]) && (!result.text || same(line, told)))
			return (size_t)(errors->data + errors->size - line);
	return 0;
}

/* Sets `verdict` to the message's first clause, and returns the sentences that follow it. */
static struct label split_verdict(struct failure *f)
{
	struct label message = reply_label(f->result, "message"), rest = { "" };
	char *stop = strstr(message.text, ". ");

	if (stop) {
		FORMAT(rest.text, "%s\n", stop + strlen(". "));
		*stop = '\0';
	}
	FORMAT(f->verdict.text, "%s%.*s", f->compiling ? "the compiler " : "",
	       (int)strcspn(message.text, ";"), message.text);
	return rest;
}

void advice_append(struct buffer *out, const struct failed_run *run)
{
	auto_buffer struct buffer errors = { 0 };
	bool compiling = json_equals(json_get(run->result, "status"), "compile_error");
	struct json result = compiling ? json_get(run->result, "compile") : run->result;

	if (run->one_case.text)
		result = run->one_case;

	bool failed = reply_number(result, "exit_code") != 0;
	if ((!failed && !run->cut) || json_get(result, "fault").text)
		return;

	struct failure f = {
		.run = run,
		.result = result,
		.compiling = compiling,
		.language = info_language(run->info, reply_label(run->result, "language").text),
		.tier_name = reply_label(run->result, "tier"),
	};
	f.tier = info_tier(run->info, f.tier_name.text);
	buffer_puts(&errors, run->errors ? run->errors : "");
	json_string(json_get(result, "stderr"), &errors);

	struct label rest = run->tells_verdict ? split_verdict(&f) : (struct label){ "" };
	bool in_vain = !compiling && hints_waited_for_network(&f, errors.data);
	FOR_EACH_ITEM(denial, json_get(result, "denials")) {
		if (in_vain && strstr(reply_label(denial, "what").text, "timeout"))
			continue;
		if (failed || json_equals(json_get(denial, "kind"), "limit"))
			advise_on_denial(out, &f, denial);
	}
	if (*f.verdict.text)
		buffer_printf(out, "%s\n", f.verdict.text);
	if (*rest.text)
		buffer_puts(out, rest.text);
	/* A compiler quotes the code, so its wording is no sign of what was tried. */
	if (!failed || compiling)
		return;

	hints_append(out, &f, errors.data);
}

void advice_note(const struct failed_run *run)
{
	auto_buffer struct buffer advice = { 0 };

	advice_append(&advice, run);
	for (char *rest = advice.data, *line; (line = strsep(&rest, "\n")) && *line;)
		note("%s", line);
}
