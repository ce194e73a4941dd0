#include "snipctl/draft.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/json_write.h"
#include "lib/apply.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/rescue.h"
#include "lib/screen.h"
#include "snipctl/question.h"

void draft_prepare(const struct options *options)
{
	struct stat st;

	if (options->yes && !options->apply)
		die("--yes answers the question of --apply, which is not given");
	if (!options->patch || same(options->patch, "-"))
		return;

	auto_free char *copy = must(strdup(options->patch));
	bool exists = stat(options->patch, &st) == 0;

	if (exists && S_ISDIR(st.st_mode))
		die("--patch %s: %s", options->patch, strerror(EISDIR));
	if (access(exists || !*copy ? copy : dirname(copy), W_OK) < 0)
		die("--patch %s: %s", options->patch, strerror(errno));
}

/* Returns the name of the file that has it. If there can be none, stdout gets the patch. */
static char *keep(const struct buffer *text)
{
	char *path = rescue_patch(text);

	if (path)
		return path;
	screen_print(text);
	return format("stdout, as no file could be written");
}

static int save(const char *path, const struct buffer *text)
{
	if (same(path, "-")) {
		screen_print(text);
		return 0;
	}

	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666);
	TRY_SYS(fd);
	TRY(write_all(fd, text->data, text->size));
	return or_errno(close(take_fd(&fd)));
}

/* All but the encoded bytes of binary files, which are the only lines of one word. */
static void show_patch(struct buffer *shown, const struct buffer *text)
{
	auto_buffer struct buffer legible = { 0 };

	for (size_t at = 0, size; at < text->size; at += size) {
		const char *line = text->data + at;

		size = MIN(strcspn(line, "\n") + 1, text->size - at);
		if (!isalpha((unsigned char)*line) || memchr(line, ' ', size))
			buffer_add(&legible, line, size);
	}
	question_show(shown, &legible, false);
}

static bool is_approved(const struct buffer *text, const struct patch *patch, const char *workspace,
			struct json result, const char *kept)
{
	auto_close int tty = open("/dev/tty", O_RDWR | O_CLOEXEC);
	auto_buffer struct buffer question = { 0 };

	if (tty < 0) {
		note("there is no terminal to ask on; --yes applies without asking");
		return false;
	}
	buffer_puts(&question, "\033[0m\n");
	show_patch(&question, text);
	for (const struct patch_change *c = patch->changes; c < patch->changes + patch->count;
	     c++) {
		buffer_printf(&question, "%-8s ", c->change);
		screen_quote(&question, c->path);
		buffer_puts(&question, c->binary ? " (binary: not shown)\n" : "\n");
	}
	if (!json_equals(json_get(result, "status"), "ok"))
		buffer_puts(&question, "The run failed, so its changes may be unfinished.\n");
	buffer_puts(&question, "The patch is in ");
	screen_quote(&question, kept);
	buffer_puts(&question, "\nApply these changes to ");
	screen_quote(&question, workspace);
	buffer_puts(&question, "? [y/N] ");
	/* What was typed for the run must not answer the question. */
	tcflush(tty, TCIFLUSH);
	return question_ask(tty, &question, false);
}

/* See patch_apply(). If this fails, the session is gone, and has nothing to learn. */
static void tell_session(const char *name, struct json result)
{
	auto_connection struct connection snipd = CONNECTION_CLOSED;
	auto_buffer struct buffer request = { 0 }, store = { 0 };
	struct json reply;

	if (!name || json_equals(json_get(result, "session_state"), "lost"))
		return;
	buffer_puts(&request, "{\"code\":\"\"");
	json_add_text(&request, "language", reply_label(result, "language").text);
	json_add_text(&request, "session", name);
	buffer_puts(&request, "}");
	if (connection_open(&snipd) == 0)
		connection_ask(&snipd, request.data, &store, &reply);
}

static int apply(const struct options *options, const char *workspace, struct json result,
		 const struct buffer *text, const char *kept)
{
	struct label status = reply_label(result, "status");
	bool finished = same(status.text, "ok") || same(status.text, "error");
	auto_buffer struct buffer why = { 0 };
	auto_patch struct patch patch = { 0 };
	int r = patch_parse(text->data, text->size, &patch, &why);

	if (r == 0 && options->yes && (!finished || json_get(result, "fault").text)) {
		note("--yes does not apply the changes of a run that was stopped");
		return EXIT_DECLINED;
	}
	if (r == 0 && !options->yes && !is_approved(text, &patch, workspace, result, kept))
		return EXIT_DECLINED;
	if (r < 0 || patch_apply(&patch, workspace, &why) < 0) {
		note("%s", why.data);
		return EXIT_TROUBLE;
	}
	tell_session(options->session, result);
	for (size_t i = 0; options->yes && i < patch.count; i++)
		note("%s %s", patch.changes[i].change, patch.changes[i].path);
	note("applied %zu change%s to %s", patch.count, patch.count == 1 ? "" : "s", workspace);
	return 0;
}

static void say_it_was_a_draft(const struct options *options, const char *workspace,
			       struct json result)
{
	auto_connection struct connection snipd = CONNECTION_CLOSED;
	auto_buffer struct buffer store = { 0 };
	struct label tier = reply_label(result, "tier");
	struct json info;

	/* The commonest runs are spared the question. */
	if (options->json || !*workspace || same(tier.text, "read-only") ||
	    connection_open(&snipd) < 0 ||
	    connection_ask(&snipd, "{\"op\":\"info\"}", &store, &info) < 0)
		return;
	if (json_equals(json_get(info_tier(info, tier.text), "workspace"), "draft"))
		note("this was a draft, so nothing in %s changed: --apply or --patch FILE keeps %s "
		     "changes",
		     workspace, options->session ? "the session's" : "a run's");
}

int draft_conclude(const struct options *options, const char *workspace, struct json result)
{
	auto_buffer struct buffer text = { 0 };

	if (!options->patch && !options->apply) {
		say_it_was_a_draft(options, workspace, result);
		return 0;
	}
	if (json_string(json_get(result, "patch"), &text) < 0) {
		note("there is no patch, and nothing was saved or applied: %s",
		     reply_label(result, "patch_error").text);
		return EXIT_TROUBLE;
	}

	int r = options->patch ? save(options->patch, &text) : 0;
	if (r < 0)
		note("--patch %s: %s", options->patch, strerror(-r));
	if (!text.size) {
		note("the run changed no file that a patch carries");
		return r < 0 ? EXIT_TROUBLE : 0;
	}

	/* It is saved ahead of the question, which Ctrl-C may end. */
	bool spare = !options->patch || r < 0;
	auto_free char *kept =
		spare ? keep(&text)
		      : format("%s", same(options->patch, "-") ? "stdout" : options->patch);
	int status = r < 0 ? EXIT_TROUBLE : 0;

	if (!status && options->apply)
		status = apply(options, workspace, result, &text, kept);
	if (status || !options->apply)
		note("nothing in %s changed; the patch, for 'git apply' there, is in %s", workspace,
		     kept);
	else if (spare && *kept == '/')
		unlink(kept);
	return status;
}
