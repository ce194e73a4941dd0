/* snipd: options and start-up. */
#include "monitor/monitor.h"

#include <fcntl.h>
#include <getopt.h>
#include <libgen.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <systemd/sd-daemon.h>

#include "host/cgroup.h"
#include "host/ids.h"
#include "host/record.h"
#include "host/spawn.h"
#include "monitor/command.h"
#include "monitor/listener.h"
#include "monitor/serve.h"
#include "monitor/session.h"
#include "policy/warn.h"
#include "sandbox/privilege.h"

#define DEFAULT_SOCKET "/run/snipd/snipd.sock"
#define DEFAULT_POLICY_DIR "/etc/snipd/policy.d"
#define IN_OWN_SCOPE "SNIPD_IN_OWN_SCOPE"
#define EXIT_USAGE 2

static const char usage[] =
	"Usage: snipd [OPTION]... [-- COMMAND...]\n"
	"Runs code snippets for callers on a Unix socket, each in a fresh sandbox.\n"
	"With a COMMAND, serves a private socket until COMMAND ends.\n"
	"\n"
	"  --socket PATH        listen here (default " DEFAULT_SOCKET ")\n"
	"  --policy-dir DIR     read drop-ins here instead of " DEFAULT_POLICY_DIR
	"; may be repeated\n"
	"  --audit-log FILE     write audit records here as JSON lines, not to the journal\n"
	"  --cgroup-parent DIR  make cgroups beneath this cgroup v2 directory\n"
	"  --check              check the policy and exit\n"
	"  --help, --version\n"
	"\n"
	"Example: sudo snipd -- snipctl exec --lang sql -c 'select 6 * 7'\n";

static struct {
	const char *socket, *audit_log, *cgroup_parent, **policy_dirs;
	char **command;
	bool check;
} options;

static void parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "policy-dir", required_argument, NULL, 'p' },
		{ "audit-log", required_argument, NULL, 'a' },
		{ "cgroup-parent", required_argument, NULL, 'g' },
		{ "check", no_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{ 0 },
	};
	size_t dirs = 0;

	options.policy_dirs = must(calloc((size_t)argc + 1, sizeof(*options.policy_dirs)));
	for (int option; (option = getopt_long(argc, argv, "+h", known, NULL)) != -1;) {
		if (option == 's')
			options.socket = optarg;
		else if (option == 'p')
			options.policy_dirs[dirs++] = optarg;
		else if (option == 'a')
			options.audit_log = optarg;
		else if (option == 'g')
			options.cgroup_parent = optarg;
		else if (option == 'c')
			options.check = true;
		else if (option == '?')
			exit(EXIT_USAGE);
		else
			exit(fputs(option == 'h' ? usage : "snipd " SNIP_VERSION "\n", stdout) < 0);
	}
	if (optind < argc && !same(argv[optind - 1], "--")) {
		log_line("unexpected '%s': put -- before a command, or see snipd --help",
			 argv[optind]);
		exit(EXIT_USAGE);
	}
	options.command = optind < argc ? argv + optind : NULL;
	monitor.policy_source.optional = dirs == 0;
	options.policy_dirs[0] = options.policy_dirs[0] ?: DEFAULT_POLICY_DIR;
	monitor.policy_source.drop_ins = options.policy_dirs;
}

/* In a build, everything lies beside the program. Installed, it is under the same prefix. */
static int find_own_files(const char *program)
{
	auto_free char *copy = must(strdup(program));
	const char *dir = dirname(copy);
	auto_free char *beside = format("%s/libexec/snipd-builder", dir);
	bool installed = access(beside, F_OK) < 0;
	auto_free char *home = format("%s%s", dir, installed ? "/../lib/snipd" : "");
	auto_free char *libexec = format("%s/libexec", home);
	auto_free char *shipped = format("%s%s/policy", dir, installed ? "/../share/snipd" : "");

	monitor.lib_dir = format("%s/lib", home);
	monitor.policy_source.only_root_writes = installed;
	monitor.policy_source.shipped = realpath(shipped, NULL);
	if (!monitor.policy_source.shipped)
		return log_line("%s: %s", shipped, strerror(errno));
	return programs_open(libexec);
}

/* A login shell's cgroup holds other processes, so on v2 it cannot hand controllers down. */
static void restart_in_own_scope(const char *program, int argc, char **argv)
{
	const char *prefix[] = { "/usr/bin/systemd-run",
				 "--scope",
				 "--quiet",
				 "--collect",
				 "--property=Delegate=cpu memory pids",
				 "--property=TasksMax=infinity",
				 program };
	auto_free char **command = must(calloc(COUNT(prefix) + (size_t)argc, sizeof(*command)));
	char affinity[CPU_SETSIZE + 1] = "";
	cpu_set_t cpus = { 0 };

	if (options.cgroup_parent || getenv(IN_OWN_SCOPE) || sd_booted() <= 0)
		return;
	memcpy(mempcpy(command, prefix, sizeof(prefix)), argv + 1, (size_t)argc * sizeof(*argv));
	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (size_t i = 0; i < CPU_SETSIZE; i++)
		affinity[i] = CPU_ISSET(i, &cpus) ? '1' : '0';
	setenv(IN_OWN_SCOPE, affinity, 1);
	execv(command[0], command);
}

/* Before Linux 6.2, a process that moves to another cpuset loses it. */
static void restore_affinity(const char *affinity)
{
	cpu_set_t cpus = { 0 };

	for (size_t i = 0; i < CPU_SETSIZE && affinity[i]; i++)
		if (affinity[i] == '1')
			CPU_SET(i, &cpus);
	if (CPU_COUNT(&cpus))
		sched_setaffinity(0, sizeof(cpus), &cpus);
}

static int shed_privileges(void)
{
	static const cap_value_t needed[] = {
		CAP_SYS_ADMIN,  /* namespaces and mounts */
		CAP_SYS_CHROOT, /* a caller's view of the file system */
		CAP_SYS_PTRACE, /* pinning that view */
		CAP_SETUID,     CAP_SETGID,       CAP_SETPCAP, CAP_CHOWN,
		CAP_KILL,       CAP_DAC_OVERRIDE, CAP_SETFCAP, /* an idmap that includes uid 0 */
		CAP_FOWNER,     CAP_FSETID, /* a draft's overlay keeps a copy's owner, mode and
					       times */
	};
	struct rlimit descriptors;

	TRY(privilege_keep_only(needed, COUNT(needed)));
	/* Runs inherit the session keyring, and could read its names in /proc/keys. */
	if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS &&
	    errno != EPERM)
		return -errno;
	TRY_SYS(getrlimit(RLIMIT_NOFILE, &descriptors));
	descriptors.rlim_cur = descriptors.rlim_max;
	return or_errno(setrlimit(RLIMIT_NOFILE, &descriptors));
}

static int must_succeed(const char *what, int r)
{
	return r < 0 ? log_line("%s: %s", what, strerror(-r)) : r;
}

static int start_and_serve(void)
{
	const char *socket = options.socket
				     ?: options.command ? command_socket_path()
							: DEFAULT_SOCKET;
	pid_t command = 0;

	TRY(must_succeed("make a directory in /tmp", socket ? 0 : -errno));
	TRY(must_succeed(options.audit_log, records_open(options.audit_log)));
	TRY(must_succeed("set up the event loop", serve_prepare()));
	TRY(listener_open(socket));
	if (!options.command)
		TRY(must_succeed("read the list of sessions beside the socket",
				 sessions_recall(socket)));
	if (options.command)
		TRY(command = must_succeed("start the command",
					   command_start(options.command, socket)));
	TRY(must_succeed("drop capabilities", shed_privileges()));
	return must_succeed("wait for events", serve(command));
}

static void print_warning(const char *line)
{
	(void)fprintf(stderr, "%s\n", line);
}

static int run(int argc, char **argv)
{
	auto_free char *program = realpath("/proc/self/exe", NULL);

	if (!program)
		return must_succeed("/proc/self/exe", -errno);
	TRY(find_own_files(program));
	monitor.policy = policy_load(&monitor.policy_source, monitor.reload_error);
	if (!monitor.policy)
		return log_line("the policy has errors");
	if (options.check) {
		policy_warn(monitor.policy, print_warning);
		return puts("The policy is valid.") < 0;
	}
	if (geteuid() != 0)
		return log_line("it must be started as root, for instance with sudo");

	int r;
	do {
		int block = must_succeed("lease user ids in /run", ids_open());

		TRY(block);
		r = cgroups_open(options.cgroup_parent, (unsigned)block, ids_seize_block);
	} while (r == -EADDRINUSE);
	if (r == -ENOSYS)
		return log_line("this kernel is too old: snipd needs Linux 5.15");
	if (r < 0) {
		restart_in_own_scope(program, argc, argv);
		return log_line(
			"make a cgroup beneath %s: %s. snipd needs a cgroup v2 group that holds no "
			"other "
			"process and has the memory, cpu and pids controllers. Start it with "
			"`systemd-run --scope -p Delegate=yes snipd ...`, or prepare such a group "
			"and "
			"pass --cgroup-parent",
			options.cgroup_parent ?: "our own", strerror(-r));
	}
	ids_release_seized();
	restore_affinity(getenv(IN_OWN_SCOPE) ?: "");
	unsetenv(IN_OWN_SCOPE);
	r = start_and_serve();
	listener_close();
	command_clean_up();
	cgroups_close();
	return r;
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	int r = run(argc, argv);
	log_flush();
	return r < 0 ? EXIT_FAILURE : r;
}
