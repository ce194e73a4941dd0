#include "front/suite.h"

#include <math.h>

static int check_alone(const struct request *request, struct refusal *why)
{
	const char *stray = request->given.compare.text     ? "compare"
			    : request->given.tolerance.text ? "tolerance"
			    : request->given.checker.text   ? "checker"
			    : request->stop_on_failure      ? "stop_on_failure"
							    : NULL;

	return stray ? refuse(why, BAD_REQUEST, "%s needs cases", stray) : 0;
}

static int check_company(const struct request *request, struct refusal *why)
{
	const struct {
		bool given;
		const char *field, *reason;
	} clashes[] = {
		{ request->stdin_data.size, "stdin", "each case has its own" },
		{ request->stdin_open, "stdin_open", "each case has its own stdin" },
		{ request->ask.has_input, "input", "each case has its stdin" },
		{ *request->ask.session, "session", "each case has a fresh sandbox" },
		{ request->ask.patch, "patch", "each case has a draft of its own" },
		{ request->patterns.size, "fetch", "only what a case prints is judged" },
		{ request->list_files, "list_files", "only what a case prints is judged" },
		{ same(request->ask.format, "json"), "format json",
		  "only what a case prints is judged" },
	};

	for (size_t i = 0; i < COUNT(clashes); i++)
		if (clashes[i].given)
			return refuse(why, BAD_REQUEST, "%s cannot go with cases: %s",
				      clashes[i].field, clashes[i].reason);
	return 0;
}

static int parse_comparison(const struct request *request, struct comparison *how,
			    struct refusal *why)
{
	static const char *const modes[COMPARE_MODES] = { "lines", "exact", "tokens" };
	struct json compare = request->given.compare, tolerance = request->given.tolerance;

	if (compare.text && request->given.checker.text)
		return refuse(why, BAD_REQUEST, "give compare or checker, not both");
	while (compare.text && !json_equals(compare, modes[how->mode]))
		if (++how->mode == COMPARE_MODES)
			return refuse(why, BAD_REQUEST, "compare must be lines, exact or tokens");
	if (!tolerance.text)
		return 0;
	if (how->mode != COMPARE_TOKENS)
		return refuse(why, BAD_REQUEST, "tolerance needs compare to be tokens");
	how->numeric = json_type(tolerance) == JSON_NUMBER;
	how->tolerance = how->numeric ? strtold(tolerance.text, NULL) : -1;
	if (how->tolerance < 0 || !isfinite(how->tolerance))
		return refuse(why, BAD_REQUEST, "tolerance must be a number, from 0 up");
	return 0;
}

static int say_where(const char *where, struct refusal *why)
{
	struct refusal inner = *why;

	return refuse(why, inner.code, "%s: %s", where, inner.message);
}

static int parse_checker(const struct request *request, struct request *checker,
			 struct refusal *why)
{
	struct json given = request->given.checker;

	if (request_parse_part(given, PART_CHECKER, checker, why) < 0)
		return say_where("checker", why);
	checker->is_checker = checker->buffered = true;
	checker->ask.uses_system = checker->ask.isolated = true;
	FORMAT(checker->ask.tier, "%s", request->ask.tier);
	if (json_type(json_get(given, "files")) != JSON_NULL)
		return 0;
	buffer_add(&checker->files, request->files.data, request->files.size);
	checker->ask.file_count = request->ask.file_count;
	checker->ask.file_bytes = request->ask.file_bytes;
	return 0;
}

static int parse_cases(struct json given, struct suite *suite, struct refusal *why)
{
	char where[32];

	if (json_type(given) != JSON_ARRAY)
		return refuse(why, BAD_REQUEST, "cases must be an array of objects");
	for (struct json value = { 0 }; json_next(given, NULL, &value);)
		if (++suite->count > MAX_CASES)
			return refuse(why, TOO_LARGE,
				      "cases has more than %d entries; send several requests",
				      MAX_CASES);
	if (suite->count == 0)
		return refuse(why, BAD_REQUEST, "cases is empty");
	buffer_add(&suite->text, given.text, given.size);
	suite->cases = must(calloc(suite->count, sizeof(*suite->cases)));

	struct json all = { suite->text.data, suite->text.size }, value = { 0 };
	for (size_t i = 0; json_next(all, NULL, &value); i++) {
		__attribute__((cleanup(request_free))) struct request one = { 0 };

		if (request_parse_part(suite->cases[i] = value, PART_CASE, &one, why) < 0)
			return say_where(FORMAT(where, "cases[%zu]", i), why);
		if (one.stdin_data.size + one.expected.size > suite->largest_bytes) {
			suite->largest_bytes = one.stdin_data.size + one.expected.size;
			suite->largest = i;
		}
	}
	return 0;
}

static int fill(const struct request *request, struct suite *suite, struct refusal *why)
{
	TRY(check_company(request, why));
	TRY(parse_comparison(request, &suite->comparison, why));
	if (request->given.checker.text)
		TRY(parse_checker(request, &suite->checker, why));
	return parse_cases(request->given.cases, suite, why);
}

int suite_parse(const struct request *request, struct suite **parsed, struct refusal *why)
{
	if (!request->given.cases.text)
		return check_alone(request, why);

	struct suite *suite = must(calloc(1, sizeof(*suite)));
	int r = fill(request, suite, why);
	if (r < 0)
		suite_free(suite);
	else
		*parsed = suite;
	return r;
}

void suite_decode(const struct suite *suite, size_t index, struct request *into)
{
	struct refusal why;

	if (request_parse_part(suite->cases[index], PART_CASE, into, &why) < 0)
		abort();
}

size_t suite_bytes(const struct suite *suite)
{
	return suite->text.capacity + request_bytes(&suite->checker);
}

void suite_free(struct suite *suite)
{
	if (!suite)
		return;
	buffer_free(&suite->text);
	free(suite->cases);
	request_free(&suite->checker);
	free(suite);
}
