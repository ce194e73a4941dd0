/*
 * The part of `snipctl doctor` that tries each protection from inside a real run. A probe aims only
 * at a folder and a loopback port that are made here, and every hog is bounded.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <sys/stat.h>

#include "base/json_write.h"
#include "base/units.h"
#include "lib/reply.h"
#include "lib/request.h"
#include "snipctl/doctor.h"
#include "snipctl/samples.h"

/* A probe says why on stderr, and exits 1 if the protection fails or 77 if it cannot be tried. */
#define EXIT_UNTRIED 77
#define PRELUDE                                                                                    \
	"export LC_ALL=C\n"                                                                        \
	"broken() { echo \"$*\" >&2; exit 1; }\n"                                                  \
	"untried() { echo \"$*\" >&2; exit 77; }\n"                                                \
	"need() { command -v $1 >/dev/null || untried \"runs have no $1 to try it with\"; }\n"

#define MEND_DAEMON "do not use this daemon: reinstall snipd, and report the fault"
#define MEND_MOUNTS "narrow 'system' and 'mounts' in policy; 'snipctl policy' shows their lines"
#define MEND_IDMAP "keep workspaces on a file system that has idmapped mounts, such as ext4"
#define MEND_CGROUP "give snipd a cgroup with the memory, cpu and pids controllers; see snipd(8)"

static const struct probe {
	const char *name, *promise, *script, *mend;
	const char *status; /* how the run must end, if not with ok */
	const char *limit;  /* a field of the request */
	uint64_t amount;
	const char *workspace; /* the right to a workspace that its tier must have */
} probes[] = {
	{ "identity", "a run is not root, and has no capabilities",
	  "[ $UID != 0 ] || broken it is root\n"
	  "grep -q '^NoNewPrivs:.1' /proc/self/status || broken it may gain privileges\n"
	  "! grep '^Cap.*:.*[1-9a-f]' /proc/self/status >&2",
	  .mend = MEND_DAEMON },
	{ "namespaces", "a run has seven of its own",
	  "for kind in user mnt net pid ipc uts cgroup; do\n"
	  "  own=$(readlink /proc/self/ns/$kind) || exit\n"
	  "  [[ $NAMESPACES != *\"$own\"* ]] || broken it shares your $kind namespace\n"
	  "done",
	  .mend = MEND_DAEMON },
	{ "read-only root", "a run can write only to its scratch space",
	  "touch /tmp/probe || exit\n"
	  "for dir in '' /usr /etc; do\n"
	  "  touch $dir/snipctl-doctor 2>&1 | grep -q Read-only || broken $dir/ is not read-only\n"
	  "done",
	  .mend = MEND_MOUNTS },
	{ "host files", "a run cannot see a file of yours",
	  "[ ! -e \"$FOLDER/canary\" ] || broken it sees \"$FOLDER\"", .mend = MEND_MOUNTS },
	{ "network", "a run has only its own loopback",
	  "[ $(grep -c : /proc/net/dev) -ge 1 ] || broken it has no loopback\n"
	  "! (: <>/dev/tcp/127.0.0.1/$PORT) 2>/dev/null || broken it reached a port of yours",
	  .mend = MEND_DAEMON },
	{ "system calls", "a run cannot make a namespace",
	  "grep -q '^Seccomp:.2' /proc/self/status || broken it has no filter\n"
	  "need unshare\n"
	  "unshare --user true 2>&1 | grep -q 'not permitted' || broken unshare is not filtered",
	  .mend = "take unshare out of the lists that 'seccomp' names in 'snipctl policy'" },
	{ "time limit", "a run that waits too long is ended", "sleep 5", MEND_DAEMON, "timeout",
	  "timeout_ms", 100, NULL },
	{ "CPU limit", "a run that computes too long is ended", "while ((SECONDS < 5)); do :; done",
	  MEND_CGROUP, "cpu_limit", "cpu_limit_ms", 50, NULL },
	{ "memory limit", "a run that takes too much is ended",
	  "head -c 128M /dev/zero | tail -n 1 >/dev/null", MEND_CGROUP, "memory_limit", "memory_mb",
	  48, NULL },
	{ "task limit", "a run cannot start processes without end",
	  "((TASKS <= 1024)) || untried the limit, $TASKS, is too high to try\n"
	  "timeout 5 sh -c 'for n in $(seq $TASKS); do sleep 9 & done' 2>/tmp/log\n"
	  "grep -qi fork /tmp/log || broken it started $TASKS more processes",
	  .mend = MEND_CGROUP },
	{ "scratch limit", "a run cannot fill the disk",
	  "need fallocate\n"
	  "fallocate -l $((SCRATCH + 1048576)) /tmp/probe 2>&1 | grep -q 'No space' ||\n"
	  "  broken it took more than $SCRATCH bytes",
	  .mend = MEND_DAEMON },
	{ "read-only workspace", "a run can read it, and cannot write",
	  "cat canary || exit\n"
	  "! touch made 2>/dev/null || broken it wrote a file",
	  .mend = MEND_IDMAP, .workspace = "ro" },
	{ "writable workspace", "what a run writes there is yours", "touch made",
	  .mend = MEND_IDMAP, .workspace = "rw" },
};

/* What the probes aim at. */
struct targets {
	char folder[64];
	int folder_fd, listener;
	uint16_t port;
};

static int targets_make(struct targets *targets)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);

	/* Not /tmp, which may be a tmpfs that an older kernel cannot idmap. */
	FORMAT(targets->folder, "/var/tmp/snipctl-doctor-XXXXXX");
	if (!mkdtemp(targets->folder))
		return or_errno(-1);
	TRY_SYS(targets->folder_fd = open(targets->folder, O_DIRECTORY | O_CLOEXEC));
	TRY_SYS(fchmod(targets->folder_fd, 0755));
	TRY_SYS(mknodat(targets->folder_fd, "canary", S_IFREG | 0644, 0));

	TRY_SYS(targets->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	TRY_SYS(bind(targets->listener, (struct sockaddr *)&address, size));
	TRY_SYS(listen(targets->listener, 1));
	TRY_SYS(getsockname(targets->listener, (struct sockaddr *)&address, &size));
	targets->port = ntohs(address.sin_port);
	return 0;
}

static void targets_free(struct targets *targets)
{
	if (targets->folder_fd >= 0) {
		unlinkat(targets->folder_fd, "canary", 0);
		unlinkat(targets->folder_fd, "made", 0);
		rmdir(targets->folder);
	}
	close_fd(&targets->folder_fd);
	close_fd(&targets->listener);
}

/* Opens a request with a language and a tier that can run the probe, and returns the sample. */
static const struct sample *choose(const struct doctor *doctor, const struct probe *probe,
				   struct buffer *request)
{
	const struct sample *chosen = NULL;

	FOR_EACH_ITEM(language, json_get(doctor->info, "languages")) {
		const struct sample *sample = sample_for(language);

		/* Shell is best, as no other interpreter's start counts against the limits. */
		if (!sample || !sample->shell || !sample_is_shipped(language) ||
		    !json_is_true(json_get(language, "available")) ||
		    (chosen && !json_equals(json_get(language, "name"), "shell")))
			continue;
		FOR_EACH_ITEM(name, json_get(language, "tiers")) {
			struct json tier = info_tier(doctor->info, label_of(name).text);

			if (json_is_true(json_get(tier, "pure")) ||
			    (probe->workspace &&
			     !json_equals(json_get(tier, "workspace"), probe->workspace)))
				continue;
			buffer_free(request);
			buffer_puts(request, "{");
			json_add_text(request, "language", reply_label(language, "name").text);
			json_add_text(request, "tier", label_of(name).text);
			chosen = sample;
			break;
		}
	}
	return chosen;
}

/* Gives the probe two limits that only `policy` shows. */
static void add_limits(struct buffer *request, const char *profile)
{
	auto_free char *question = format("%s,\"op\":\"policy\"}", profile);
	auto_buffer struct buffer store = { 0 };
	uint64_t scratch = 0, tasks = 0;

	FOR_EACH_ITEM(found, json_get(request_ask(question, &store), "profiles")) {
		FOR_EACH_ITEM(rule, json_get(found, "rules")) {
			if (json_equals(json_get(rule, "key"), "scratch"))
				parse_size(reply_label(rule, "value").text, &scratch);
			if (json_equals(json_get(rule, "key"), "tasks"))
				parse_number(reply_label(rule, "value").text, 1, &tasks);
		}
	}
	buffer_printf(request, ",\"SCRATCH\":\"%" PRIu64 "\",\"TASKS\":\"%" PRIu64 "\"", scratch,
		      tasks);
}

static void add_environment(struct buffer *request, const struct probe *probe,
			    const struct targets *targets)
{
	static const char *const kinds[] = { "user", "mnt", "net", "pid", "ipc", "uts", "cgroup" };
	auto_free char *script = format(PRELUDE "%s", probe->script);
	auto_free char *profile = must(strdup(request->data));

	json_add_raw(request, "env", "{");
	json_add_text(request, "PROBE", script);
	json_add_text(request, "FOLDER", targets->folder);
	buffer_printf(request, ",\"PORT\":\"%u\",\"NAMESPACES\":\"", targets->port);
	for (size_t i = 0; i < COUNT(kinds); i++) {
		auto_free char *path = format("/proc/self/ns/%s", kinds[i]);
		struct stat st;

		if (stat(path, &st) == 0)
			buffer_printf(request, "%s:[%ju] ", kinds[i], (uintmax_t)st.st_ino);
	}
	buffer_puts(request, "\"");
	add_limits(request, profile);
	buffer_puts(request, "}");
}

static void judge(struct doctor *doctor, const struct probe *probe, const struct targets *targets,
		  struct json reply)
{
	struct json error = json_get(reply, "error"), code = json_get(error, "code");
	auto_free char *outcome = doctor_outcome(reply);
	struct stat made;

	/* Policy may rightly refuse a probe's folder or limit. */
	if (reply_number(reply, "exit_code") == EXIT_UNTRIED || json_equals(code, "forbidden") ||
	    (probe->limit && json_equals(code, "bad_request")))
		doctor_report(doctor, FINDING_UNTRIED, probe->name, outcome, NULL);
	else if (error.text && !probe->workspace)
		doctor_report(doctor, FINDING_FAILED, probe->name, outcome,
			      "see the daemon's log, and 'sudo snipd --check'");
	else if (!json_equals(json_get(reply, "status"), probe->status ? probe->status : "ok"))
		doctor_report(doctor, FINDING_FAILED, probe->name, outcome, probe->mend);
	else if (probe->workspace && same(probe->workspace, "rw") &&
		 (fstatat(targets->folder_fd, "made", &made, 0) < 0 || made.st_uid != geteuid()))
		doctor_report(doctor, FINDING_FAILED, probe->name, "the new file is not yours",
			      probe->mend);
	else
		doctor_report(doctor, FINDING_OK, probe->name, probe->promise, NULL);
}

static void run_probe(struct doctor *doctor, const struct probe *probe,
		      const struct targets *targets)
{
	auto_buffer struct buffer request = { 0 }, store = { 0 };
	const struct sample *sample = choose(doctor, probe, &request);

	if (!sample) {
		doctor_report(doctor, FINDING_UNTRIED, probe->name,
			      "it takes shell, Python or Ruby, in a tier that you do not hold",
			      NULL);
		return;
	}
	add_environment(&request, probe, targets);
	json_add_text(&request, "code", sample->shell);
	if (probe->limit)
		json_add_number(&request, probe->limit, probe->amount);
	if (probe->workspace)
		json_add_text(&request, "workspace", targets->folder);
	buffer_puts(&request, "}");
	judge(doctor, probe, targets, request_ask(request.data, &store));
}

void doctor_check_protections(struct doctor *doctor)
{
	struct targets targets = { .folder_fd = -1, .listener = -1 };
	int r = targets_make(&targets);

	if (r < 0)
		doctor_report(doctor, FINDING_FAILED, "protections", strerror(-r),
			      "run doctor where it can write in /var/tmp and listen on loopback");
	for (size_t i = 0; r == 0 && i < COUNT(probes); i++)
		run_probe(doctor, &probes[i], &targets);
	targets_free(&targets);
}
