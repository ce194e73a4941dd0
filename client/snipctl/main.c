/* snipctl: snipd's command-line client. It has its caller's rights and no others. */
#include <fcntl.h>

#include "lib/screen.h"
#include "mcp/mcp.h"
#include "snipctl/commands.h"

static const struct command commands[] = {
	{ "exec", "Run a snippet in a sandbox", command_exec,
	  "lang code tier project workspace mount cwd patch apply yes limits env stdin no-stdin "
	  "input database format file fetch out no-stream buffered id json session checkpoint "
	  "restore recover no-recover background",
	  "[FILE | -c CODE] [-- ARG...]",
	  "With neither FILE nor -c, the code is read from stdin. The exit status is the run's,\n"
	  "or 125 if it was refused, if output was cut, or if snipctl failed.\n\n"
	  "Examples:\n"
	  "  snipctl exec --lang sql -c 'select 6 * 7 as answer'\n"
	  "  snipctl exec report.py --workspace . -- 2024\n"
	  "  snipctl exec --lang shell --project . --apply -c 'make format'\n"
	  "  seq 100 | snipctl exec --lang ruby -c 'puts STDIN.sum(&:to_i)'\n"
	  "  snipctl exec chart.py --file sales.csv --fetch '*.png' --out charts\n"
	  "  snipctl exec --lang js --tier pure --input '[1,2]' -c 'emit(input.length)'\n" },
	{ "judge", "Run a program on a folder of test cases", command_judge,
	  "lang tier compare tolerance checker checker-lang stop-on-failure binary limits env file "
	  "json",
	  "PROGRAM FOLDER [-- ARG...]",
	  "Each NAME.in beneath FOLDER is a case, and NAME.out or NAME.ans its answer. The exit\n"
	  "status is 0 if all pass, 1 if not, and 125 if they could not be judged.\n\n"
	  "Examples:\n"
	  "  snipctl judge main.cpp tests --timeout 2s --memory 256M\n"
	  "  snipctl judge area.py tests --tolerance 1e-6\n"
	  "  snipctl judge Main.java tests --checker check.cpp --file testlib.h\n" },
	{ "batch", "Run JSON lines of requests, and print the replies in order", command_batch,
	  "lang tier workspace limits database format buffered jobs session", "[FILE]",
	  "Flags fill the fields that a line leaves out. The exit status is 125 if any line was\n"
	  "refused.\n\n"
	  "Example:\n"
	  "  echo '{\"code\":\"print(6 * 7)\"}' | snipctl batch --lang python\n" },
	{ "block", "Run the code block of a model's reply, once you approve it", command_block,
	  "tier project workspace mount cwd limits input database yes", "[FILE]",
	  "The tier defaults to pure. stdout gets Markdown to send back to the model. The exit\n"
	  "status is 1 if the run failed, 3 if there is no block, and 4 if you declined.\n\n"
	  "Example:\n"
	  "  snipctl block reply.md > next-message.md\n" },
	{ "prompt", "Print instructions that teach a model to write such blocks", command_prompt,
	  "tier", "",
	  "The tier defaults to pure.\n\n"
	  "Example:\n"
	  "  snipctl prompt --tier read-only >> system-prompt.md\n" },
	{ "mcp", "Serve a tool that runs code to an MCP host, on stdin and stdout", command_mcp,
	  "tier project workspace mount cwd out", "",
	  "The tier defaults to read-only. See snipctl-mcp(1).\n\n"
	  "Example, as a host's configuration would start it:\n"
	  "  snipctl mcp --tier draft --project ~/project\n" },
	{ "session", "List or close the sessions that 'exec --session' opened", command_session,
	  "all user json", "[list | close NAME]",
	  "Examples:\n"
	  "  snipctl exec --session sums --lang python -c 'x = 6'\n"
	  "  snipctl exec --session sums -c 'x * 7'\n"
	  "  snipctl session list\n"
	  "  snipctl session close sums\n"
	  "  sudo snipctl session list --all\n"
	  "  sudo snipctl session close --user ann sums\n" },
	{ "languages", "List the languages that you may run", command_languages, "user json", "",
	  "Example:\n"
	  "  snipctl languages\n" },
	{ "databases", "List the databases that you may open", command_databases, "user json", "",
	  "Example:\n"
	  "  snipctl databases\n" },
	{ "policy", "Show the rules that bind you, and where each is set", command_policy,
	  "lang tier user json", "",
	  "Example:\n"
	  "  snipctl policy --lang python --tier read-only\n" },
	{ "status", "Show runs, the queue, pools and counters", command_status, "prometheus json",
	  "",
	  "Only root sees the runs of others.\n\n"
	  "Example:\n"
	  "  watch snipctl status\n" },
	{ "cancel", "Stop a run, by its number in 'snipctl status'", command_cancel, "json", "RUN",
	  "Only root may stop the runs of others.\n\n"
	  "Example:\n"
	  "  snipctl cancel 1042\n" },
	{ "doctor", "Try each protection and runtime, and say how to mend what fails",
	  command_doctor, "json", "",
	  "The exit status is 1 if a check fails.\n\n"
	  "Example:\n"
	  "  snipctl doctor\n" },
};

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < COUNT(commands); i++)
		if (same(commands[i].name, name))
			return &commands[i];
	die("unknown command '%s'; see 'snipctl --help'", name);
}

static void overview(struct buffer *out)
{
	buffer_puts(out, "Usage: snipctl COMMAND [OPTION]...\n"
			 "Run code in snipd's sandboxes.\n\n");
	for (size_t i = 0; i < COUNT(commands); i++)
		buffer_printf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
	buffer_puts(out, "\nExamples:\n"
			 "  snipctl exec --lang sql -c 'select 6 * 7 as answer'\n"
			 "  snipctl exec script.py\n\n"
			 "'snipctl COMMAND --help' has a command's options, and --version the "
			 "version.\nSNIP_SOCKET names another daemon's socket.\n");
}

/* A socket or a saved file must not take the number of a closed standard descriptor. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close_fd(&fd);
}

int main(int argc, char **argv)
{
	static struct options options;
	auto_buffer struct buffer text = { 0 };

	fill_standard_descriptors();
	if (argc < 2) {
		overview(&text);
		screen_write(STDERR_FILENO, text.data, text.size);
		return EXIT_TROUBLE;
	}
	if (same(argv[1], "--version")) {
		buffer_puts(&text, "snipctl " SNIP_VERSION "\n");
	} else if (same(argv[1], "--help") || same(argv[1], "-h") || same(argv[1], "help")) {
		if (argc > 2)
			options_help(find_command(argv[2]), &text);
		else
			overview(&text);
	} else {
		const struct command *command = find_command(argv[1]);

		options_parse(command, argc - 1, argv + 1, &options);
		if (!options.help)
			return command->run(&options);
		options_help(command, &text);
	}
	screen_print(&text);
	return 0;
}
