/* snipctl prompt: tells a model how to write for `snipctl block`, from the policy in force. */
#include <inttypes.h>

#include "base/units.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "snipctl/commands.h"
#include "snipctl/samples.h"

static bool serves(struct json language, const char *tier)
{
	return json_is_true(json_get(language, "available")) &&
	       reply_lists(json_get(language, "tiers"), tier);
}

static void add_language(struct buffer *out, struct json language, const char *tier)
{
	struct json limits = json_get(json_get(language, "limits"), tier);
	uint64_t lines = reply_number(limits, "output_lines");
	uint64_t value = reply_number(limits, "value_bytes");

	buffer_printf(out, "- `%s`", reply_label(language, "name").text);
	if (json_get(language, "engine").text)
		buffer_printf(out, " (%s)", reply_label(language, "engine").text);
	if (json_is_true(json_get(language, "compiled")))
		buffer_puts(out, " (compiled, so write a whole program)");
	buffer_printf(out, ": %s, %s of memory, %s of code, ",
		      duration_text(reply_number(limits, "timeout_ms")).text,
		      size_text(reply_number(limits, "memory_mb") * MIB).text,
		      size_text(reply_number(limits, "code_bytes")).text);
	if (lines)
		buffer_printf(out, "%" PRIu64 " lines or ", lines);
	buffer_printf(out, "%s of output", size_text(reply_number(limits, "output_bytes")).text);
	if (value)
		buffer_printf(out, ", a value of %s", size_text(value).text);
	buffer_puts(out, "\n");
}

static void add_pure_rules(struct buffer *out)
{
	buffer_puts(out,
		    "- Call `emit(value)` exactly once, with the result. It must be a JSON value.\n"
		    "  In JavaScript, convert a BigInt, Map or Set first.\n"
		    "- Call `fail(message)` to stop with an error.\n"
		    "- `input` holds the JSON value that the user supplied, if there is one.\n"
		    "- `console.log` in JavaScript and `print` in Lua write a log, which is "
		    "returned too.\n"
		    "- There are no files, shell, timers, network, imports or modules.\n");
}

static void add_plain_rules(struct buffer *out, struct json tier)
{
	struct label hosts = reply_label(tier, "allow_hosts");
	struct json workspace = json_get(tier, "workspace");

	buffer_puts(out, "- Print what you want to see. You get stdout, stderr and the exit code.\n"
			 "- There is no stdin. `$HOME` and `/tmp` can be written, and are then "
			 "thrown away.\n");
	if (!json_equals(workspace, "none"))
		buffer_printf(
			out,
			"- If the user gives a workspace, it is the working directory, and you "
			"can read it %s.\n",
			json_equals(workspace, "rw") ? "and change it"
			: json_equals(workspace, "draft")
				? "and change a copy that is then thrown away"
				: "but not change it");
	if (*hosts.text)
		buffer_printf(out, "- The network reaches only these hosts: %s.\n", hosts.text);
	else
		buffer_puts(out, "- There is no network, so packages cannot be installed.\n");
}

static void add_example(struct buffer *out, struct json languages, const char *tier, bool pure)
{
	FOR_EACH_ITEM(language, languages) {
		const struct sample *sample = sample_for(language);

		/* An engine may need a database, so only a language's own sample is sure to work.
		 */
		if (!serves(language, tier) || !sample || (pure && !sample->pure) ||
		    json_get(language, "extends").text)
			continue;
		buffer_printf(out, "\nFor example:\n\n```%s\n%s\n```\n", sample->language,
			      pure ? sample->pure : sample->plain);
		return;
	}
}

int command_prompt(const struct options *options)
{
	auto_buffer struct buffer store = { 0 }, out = { 0 };
	struct json info = request_info(&store), languages = json_get(info, "languages");
	struct json tier = request_tier(info, options->tier);
	struct label name = reply_label(tier, "name");
	bool pure = json_is_true(json_get(tier, "pure"));

	buffer_puts(&out, "You can run code in a sandbox. To do so, put one fenced code block in "
			  "your reply, tagged with\nits language, and then stop. Only the first "
			  "such block runs, and only if the user approves\nit. The result comes in "
			  "the next message: do not guess it.\n\n"
			  "The languages, and the limits on each run:\n\n");
	size_t before = out.size;
	FOR_EACH_ITEM(language, languages)
		if (serves(language, name.text))
			add_language(&out, language, name.text);
	if (out.size == before)
		die("no language of the tier %s is installed; see 'snipctl languages'", name.text);

	buffer_puts(&out, "\nThe rules:\n\n");
	if (pure)
		add_pure_rules(&out);
	else
		add_plain_rules(&out, tier);
	buffer_puts(&out, "- Each run starts afresh: nothing is kept from the one before.\n");
	add_example(&out, languages, name.text, pure);
	screen_print(&out);
	return 0;
}
