/* POST /run_code, as SandboxFusion defines it. Its clients try again only on 504. */
#include <microhttpd.h>

#include "base/json_write.h"
#include "http/apis.h"
#include "http/fusion/answer.h"
#include "http/fusion/driver.h"
#include "http/fusion/files.h"
#include "lib/reply.h"

#define PYTEST_FILE "snip_test.py"
#define PHP_TAG "<?php"

/* The original's names that policy lacks. A policy that has one of them keeps it. */
static const struct {
	const char *name, *language;
} modes[] = {
	{ "nodejs", "javascript" },
	{ "pytest", "python" },
	{ "go_test", "go" },
};

static struct label choose_language(struct exchange *exchange, struct json info, struct json name)
{
	struct label language = label_of(name);

	exchange->mode = "";
	for (size_t i = 0; i < COUNT(modes); i++) {
		if (json_equals(name, modes[i].name) && !info_language(info, modes[i].name).text) {
			exchange->mode = modes[i].name;
			FORMAT(language.text, "%s", modes[i].language);
		}
	}
	exchange->driver = same(exchange->mode, "pytest");
	return language;
}

/* The original drops leading blanks, which PHP would print, and supplies a missing tag. */
static void add_php(struct buffer *request, const struct buffer *code)
{
	auto_buffer struct buffer tagged = { 0 };
	size_t blanks = strspn(code->data, " \t\r\n\v\f");

	buffer_puts(&tagged, starts_with(code->data + blanks, PHP_TAG) ? "" : PHP_TAG "\n");
	buffer_add(&tagged, code->data + blanks, code->size - blanks);
	json_key(request, "code");
	json_put_string(request, tagged.data, tagged.size);
}

static bool add_program(struct exchange *exchange, struct buffer *request, const struct body *body)
{
	auto_buffer struct buffer code = { 0 };

	if (!body_text(exchange, body, CODE, &code) || !files_open_sent(exchange, request, body))
		return false;
	if (same(exchange->mode, "pytest")) {
		json_key(request, PYTEST_FILE);
		json_put_base64(request, code.data, code.size);
		buffer_puts(request, "}");
		json_add_text(request, "code", DRIVER_CODE("snip_pytest"));
		json_add_raw(request, "args", "[\"" PYTEST_FILE "\"]");
		return true;
	}
	buffer_puts(request, "}");
	json_add_bool(request, "beside_files", true);
	if (same(exchange->mode, "go_test"))
		json_add_raw(request, "env", "{\"GO_TEST\":\"1\"}");
	if (json_equals(body->values[LANGUAGE], "php"))
		add_php(request, &code);
	else
		add_member(request, "code", body->values[CODE]);
	return true;
}

/* In base64, since a test case may hold NUL. */
static bool add_stdin(struct exchange *exchange, struct buffer *request, const struct body *body)
{
	auto_buffer struct buffer bytes = { 0 };

	if (!body->values[STDIN].text)
		return true;
	if (!body_text(exchange, body, STDIN, &bytes))
		return false;
	json_key(request, "stdin_base64");
	json_put_base64(request, bytes.data, bytes.size);
	return true;
}

static bool translate(struct exchange *exchange, struct json info, struct buffer *request)
{
	struct body body = body_of(exchange);

	if (!body_requires(exchange, &body, LANGUAGE))
		return false;

	struct label name = choose_language(exchange, info, body.values[LANGUAGE]);
	struct json language = info_language(info, name.text);
	bool compiled = json_is_true(json_get(language, "compiled"));

	buffer_free(&exchange->notes);
	if (*exchange->mode)
		json_add_text(request, "language", name.text);
	else
		add_member(request, "language", body.values[LANGUAGE]);
	json_add_bool(request, "buffered", true);
	if (!add_program(exchange, request, &body) || !add_stdin(exchange, request, &body) ||
	    (compiled && !body_add_limit(exchange, request, &body, COMPILE_TIMEOUT, language)) ||
	    !body_add_limit(exchange, request, &body, RUN_TIMEOUT, language) ||
	    !body_add_limit(exchange, request, &body, MEMORY_LIMIT, language) ||
	    !files_open_fetch(exchange, request, &body))
		return false;
	buffer_puts(request, "]");
	return true;
}

static void finish(struct exchange *exchange, struct json reply)
{
	struct buffer *out = answer_begin(exchange, reply);
	struct json compile = json_get(reply, "compile"), run = reply, none = { 0 };
	/* To the original, compiling is a part of the one command `go test`. */
	bool go_test = same(exchange->mode, "go_test");

	if (!out)
		return;
	if (compile.text && !json_equals(json_get(compile, "status"), "ok"))
		run = go_test ? compile : none;
	answer_add_command(out, "compile_result", go_test ? none : compile);
	answer_add_command(out, "run_result", run);
	answer_end(exchange, reply, true);
}

const struct api run_code_api = {
	.translate = translate,
	.finish = finish,
	.bad_body = BAD_BODY,
	.retry = MHD_HTTP_GATEWAY_TIMEOUT,
	.fits_limits = true,
};
