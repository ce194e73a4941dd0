#include "lib/options.h"

#include <getopt.h>

#include "lib/screen.h"

#define AT(member) offsetof(struct options, member)
/* getopt_long() gives this plus the row, for a long name. */
#define FIRST_ROW 256
#define EVERY_LIMIT "limits"

static const struct flag {
	const char *name;
	const char *value; /* NULL for a switch */
	size_t offset;
	const char *help;
	char letter;
	bool repeats;
} flags[] = {
	{ "lang", "NAME", AT(lang), "the language; see 'snipctl languages'", 'l', false },
	{ "code", "CODE", AT(code), "the code itself, in place of FILE", 'c', false },
	{ "tier", "NAME", AT(tier), "the rights: pure, read-only, draft...", 't', false },
	{ "workspace", "DIR", AT(workspace), "show DIR, as the working directory", 'w', false },
	{ "project", "DIR", AT(project), "show DIR's work tree, and what it needs", 'p', false },
	{ "mount", "DIR", AT(mounts), "show DIR too, read-only", 0, true },
	{ "cwd", "DIR", AT(cwd), "start in this part of the project or workspace", 0, false },
	{ "patch", "FILE", AT(patch), "save a draft's changes", 0, false },
	{ "apply", NULL, AT(apply), "show a draft's changes, ask, and apply them", 0, false },
	{ "session", "NAME", AT(session), "keep state between the runs of this name", 's', false },
	{ "checkpoint", "NAME", AT(checkpoint), "save the session's state if the run succeeds", 0,
	  false },
	{ "restore", "NAME", AT(restore), "first take the session back to a checkpoint", 0, false },
	{ "recover", NULL, AT(recover), "undo a run that would lose the session (the default)", 0,
	  false },
	{ "no-recover", NULL, AT(no_recover), "let such a run lose it", 0, false },
	{ "background", NULL, AT(background), "open a session that runs on between calls", 0,
	  false },
	{ "compare", "HOW", AT(compare), "lines (the default), tokens or exact", 0, false },
	{ "tolerance", "NUMBER", AT(tolerance), "how far numbers may differ, such as 1e-6", 0,
	  false },
	{ "checker", "FILE", AT(checker), "a program that judges, given input, output and answer",
	  0, false },
	{ "checker-lang", "NAME", AT(checker_lang), "its language, if not by its extension", 0,
	  false },
	{ "stop-on-failure", NULL, AT(stop_on_failure), "skip the cases after the first that fails",
	  'x', false },
	{ "binary", NULL, AT(binary), "send cases as they are, even if saved on Windows", 0,
	  false },
	{ .name = EVERY_LIMIT },
	{ "env", "NAME[=VALUE]", AT(env), "set a variable, or pass on your own", 'e', true },
	{ "stdin", "FILE", AT(stdin_file), "forward FILE in place of stdin", 0, false },
	{ "no-stdin", NULL, AT(no_stdin), "forward no stdin", 'n', false },
	{ "input", "JSON|@FILE", AT(input), "the value of 'input', in the pure tier", 0, false },
	{ "database", "NAME|./FILE", AT(database), "see 'snipctl databases'", 'd', false },
	{ "format", "FORMAT", AT(format), "for SQL: csv, table, markdown or json", 0, false },
	{ "file", "[NAME=]PATH", AT(files), "send a file into $SNIP_FILES", 'f', true },
	{ "fetch", "GLOB", AT(fetch), "bring files back from $SNIP_FILES or /tmp", 0, true },
	{ "out", "DIR", AT(out), "where fetched files and plots are saved", 'o', false },
	{ "no-stream", NULL, AT(no_stream), "print output at the end, within its cap", 0, false },
	{ "buffered", NULL, AT(buffered), "buffer output as the bare interpreter would", 0, false },
	{ "id", "TEXT", AT(id), "the id that the reply carries", 0, false },
	{ "jobs", "N", AT(jobs), "how many requests to keep in flight", 'j', false },
	{ "user", "USER", AT(user), "for root: this user's, by name or uid", 'u', false },
	{ "all", NULL, AT(all), "for root: list everyone's", 'a', false },
	{ "prometheus", NULL, AT(prometheus), "print metrics in Prometheus's text format", 0,
	  false },
	{ "yes", NULL, AT(yes), "answer yes without being asked", 'y', false },
	{ "json", NULL, AT(json), "print the reply as one line of JSON", 0, false },
	{ "help", NULL, AT(help), "show this help", 'h', false },
};

static bool takes(const struct command *command, const struct flag *flag)
{
	auto_free char *all = format(" %s help ", command->flags);
	auto_free char *word = format(" %s ", flag->name);

	return strstr(all, word);
}

/* The flags of one command. */
struct taken {
	struct flag rows[COUNT(flags) + MAX_LIMITS];
	size_t count;
};

static struct taken flags_of(const struct command *command)
{
	struct taken taken = { 0 };

	for (const struct flag *flag = flags; flag < flags + COUNT(flags); flag++) {
		if (!takes(command, flag))
			continue;
		if (!same(flag->name, EVERY_LIMIT)) {
			taken.rows[taken.count++] = *flag;
			continue;
		}
		for (size_t i = 0; i < limit_count; i++)
			taken.rows[taken.count++] = (struct flag){
				.name = limit_table[i].flag,
				.value = limit_table[i].unit->placeholder,
				.offset = AT(limits) + i * sizeof(char *),
				.help = limit_table[i].help,
			};
	}
	return taken;
}

void words_add(struct words *words, const char *word)
{
	words->items = must(reallocarray(words->items, words->count + 1, sizeof(char *)));
	words->items[words->count++] = word;
}

static void set(struct options *options, const struct taken *taken, int code, const char *value)
{
	const struct flag *flag = taken->rows;

	while (flag->letter != code && flag - taken->rows != code - FIRST_ROW)
		flag++;

	void *field = (char *)options + flag->offset;
	if (!flag->value)
		*(bool *)field = true;
	else if (flag->repeats)
		words_add(field, value);
	else if (*(const char **)field)
		die("--%s is given twice", flag->name);
	else
		*(const char **)field = value;
}

static void set_operand(const struct command *command, struct options *options, const char *word)
{
	if ((strstr(command->operands, "FILE") || strstr(command->operands, "PROGRAM")) &&
	    !options->file)
		options->file = word;
	else if (strstr(command->operands, "FOLDER") && !options->folder)
		options->folder = word;
	else if (strstr(command->operands, "NAME") || same(command->operands, "RUN"))
		words_add(&options->args, word);
	else if (strstr(command->operands, "ARG"))
		die("unexpected '%s': put the program's arguments after --", word);
	else
		die("unexpected '%s'; see 'snipctl %s --help'", word, command->name);
}

void options_parse(const struct command *command, int argc, char **argv, struct options *options)
{
	auto_buffer struct buffer letters = { 0 };
	struct taken taken = flags_of(command);
	struct option known[COUNT(taken.rows) + 1] = { 0 };

	/* Operands come in order, so that those after "--" can be told apart. */
	buffer_puts(&letters, "-:");
	for (size_t i = 0; i < taken.count; i++) {
		const struct flag *flag = &taken.rows[i];

		known[i] = (struct option){ flag->name, !!flag->value, NULL, FIRST_ROW + (int)i };
		if (flag->letter)
			buffer_printf(&letters, "%c%s", flag->letter, flag->value ? ":" : "");
	}
	for (;;) {
		const char *word = argv[optind];
		int code = getopt_long(argc, argv, letters.data, known, NULL);

		if (code == -1)
			break;
		if (code == ':')
			die("%s needs a value", word);
		if (code == '?')
			die("unknown option '%s'; see 'snipctl %s --help'", word, command->name);
		if (code == 1)
			set_operand(command, options, optarg);
		else
			set(options, &taken, code, optarg);
	}
	for (int i = optind; i < argc; i++) {
		if (strstr(command->operands, "ARG"))
			words_add(&options->args, argv[i]);
		else
			set_operand(command, options, argv[i]);
	}
}

void options_help(const struct command *command, struct buffer *out)
{
	struct taken taken = flags_of(command);

	buffer_printf(out, "Usage: snipctl %s [OPTION]...%s%s\n%s.\n\n", command->name,
		      *command->operands ? " " : "", command->operands, command->summary);
	for (const struct flag *flag = taken.rows; flag < taken.rows + taken.count; flag++) {
		char letter[4] = "", name[64];

		if (flag->letter)
			FORMAT(letter, "-%c,", flag->letter);
		FORMAT(name, "--%s %s", flag->name, flag->value ? flag->value : "");
		buffer_printf(out, "  %3s %-23s %s%s\n", letter, name, flag->help,
			      flag->repeats ? " (repeatable)" : "");
	}
	buffer_printf(out, "\n%s", command->details);
}
