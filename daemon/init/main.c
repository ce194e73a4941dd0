/* The life of a sandbox, from inside: wait for the runner, park, take one job, end everything. */
#include "init/init.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

enum event {
	MONITOR_SPOKE,
	RUNNER_SPOKE,
	CHILD_CHANGED,
	CALL_FORBIDDEN,
	EVENTS
};

static struct init_setup setup;
static struct pollfd waiting[EVENTS] = {
	[MONITOR_SPOKE] = { INIT_MONITOR_FD, POLLIN, 0 },
	[RUNNER_SPOKE] = { INIT_RUNNER_FD, POLLIN, 0 },
	[CHILD_CHANGED] = { -1, POLLIN, 0 },
	[CALL_FORBIDDEN] = { -1, POLLIN, 0 },
};
static pid_t runner;
static int runner_status;

static void tell(const struct note *note)
{
	if (message_send(INIT_MONITOR_FD, note, sizeof(*note), NULL, 0) < 0)
		_exit(EXIT_FAILURE);
}

void init_fail(enum note_type type, const char *step, int error)
{
	struct note note = { .type = type, .value = -error };

	FORMAT(note.step, "%s", step);
	tell(&note);
	_exit(EXIT_FAILURE);
}

static void check(const char *step, int result)
{
	if (result < 0)
		init_fail(NOTE_FAILED, step, result);
}

static bool runner_was_reaped(void)
{
	struct signalfd_siginfo info;
	int status;

	check("read signal", read_all(waiting[CHILD_CHANGED].fd, &info, sizeof(info)));
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (pid == runner) {
			runner_status = status;
			return true;
		}
	}
	return false;
}

/* Reaps orphans and answers forbidden calls until something else happens. */
static enum event next_event(uint8_t *denied, char *said)
{
	for (;;) {
		check("poll", or_errno(TEMP_FAILURE_RETRY(poll(waiting, EVENTS, -1))));
		if (waiting[MONITOR_SPOKE].revents)
			return MONITOR_SPOKE;
		if (waiting[RUNNER_SPOKE].revents) {
			if (read(INIT_RUNNER_FD, said, 1) == 1)
				return RUNNER_SPOKE;
			waiting[RUNNER_SPOKE].fd = -1;
		}
		if (waiting[CHILD_CHANGED].revents && runner_was_reaped())
			return CHILD_CHANGED;
		if (waiting[CALL_FORBIDDEN].revents & POLLIN)
			denials_answer(waiting[CALL_FORBIDDEN].fd, &setup, denied);
		else if (waiting[CALL_FORBIDDEN].revents)
			waiting[CALL_FORBIDDEN].fd = -1;
	}
}

static int count_filters(const char *status_file)
{
	static const char field[] = "\nSeccomp_filters:";
	char text[8192];

	TRY(read_text_at(AT_FDCWD, status_file, text, sizeof(text)));
	const char *found = strstr(text, field);
	return found ? (int)strtol(found + strlen(field), NULL, 10) : -ENOENT;
}

/* Init has one filter more than it inherited. Behind a wall, each of the runner's threads has two.
 */
static int check_wall(void)
{
	auto_free struct dirent **threads = NULL;
	char path[512];
	int own = count_filters("/proc/self/status");
	int count = or_errno(scandir(FORMAT(path, "/proc/%d/task", runner), &threads, NULL, NULL));
	int r = MIN(own, count);

	for (int i = 0; i < count; i++) {
		auto_free struct dirent *thread = threads[i];

		FORMAT(path, "/proc/%d/task/%s/status", runner, thread->d_name);
		if (thread->d_name[0] != '.' && count_filters(path) <= own)
			r = -EPERM;
	}
	return r;
}

static void await_runner(void)
{
	struct confined confined;
	struct fds listener = { 0 };
	char said = '\0';

	check("start runner", message_receive(INIT_RUNNER_FD, &confined, sizeof(confined),
					      &listener, &runner, MSG_WAITALL));
	confined.step[sizeof(confined.step) - 1] = '\0';
	check(confined.step, -confined.error);
	check("receive listener", listener.count == 1 ? 0 : -EBADMSG);
	waiting[CALL_FORBIDDEN].fd = listener.fd[0];

	/* What a runtime probes for while it starts is no fault of the snippet's. */
	enum event event = next_event(NULL, &said);
	if (event == CHILD_CHANGED)
		init_fail(NOTE_RUNNER_DIED, "", -runner_status);
	check("wait for runner", event == RUNNER_SPOKE && said == 'R' ? 0 : -EPROTO);
	if (setup.wall)
		check("check the wall", check_wall());
	else
		waiting[RUNNER_SPOKE].fd = -1;
}

static int keep_only_kill(void)
{
	cap_t caps = must(cap_init());
	const cap_value_t kill = CAP_KILL;

	cap_set_flag(caps, CAP_PERMITTED, 1, &kill, CAP_SET);
	cap_set_flag(caps, CAP_EFFECTIVE, 1, &kill, CAP_SET);
	int r = or_errno(cap_set_proc(caps));
	cap_free(caps);
	TRY(r);
	/* A change of ids clears this, and what follows blocks without watching the monitor. */
	TRY_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
	return or_errno(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
}

static int await_claim(void)
{
	auto_fds struct fds fds = { 0 };
	struct claim claim;
	char said;

	tell(&(struct note){ .type = NOTE_READY });
	if (next_event(NULL, &said) != MONITOR_SPOKE)
		init_fail(NOTE_RUNNER_DIED, "", -runner_status);
	check("receive claim",
	      message_receive(INIT_MONITOR_FD, &claim, sizeof(claim), &fds, NULL, 0));
	mounts_attach(&claim, &fds, setup.protect);
	check("drop capabilities", keep_only_kill());
	return take_fd(&fds.fd[0]);
}

static void send_job(const struct job *job)
{
	auto_buffer struct buffer message = { 0 };

	buffer_printf(&message, "%08zx", job->fields.size);
	buffer_add(&message, job->fields.data, job->fields.size);
	/* If the runner was killed meanwhile, that shows as its exit. */
	write_all(INIT_RUNNER_FD, message.data, message.size);
}

static bool scratch_is_full(void)
{
	struct statvfs scratch;

	return statvfs("/snip", &scratch) == 0 && (scratch.f_bavail == 0 || scratch.f_ffree == 0);
}

static void run(const struct job *job)
{
	struct note end = { .type = NOTE_ENDED };
	uint64_t started_us = now_us();
	unsigned char code;
	char said = '\0';

	send_job(job);
	tell(&(struct note){ .type = NOTE_STARTED });
	enum event event = next_event(end.denied_calls, &said);
	if (event == MONITOR_SPOKE)
		_exit(EXIT_FAILURE);
	end.duration_us = now_us() - started_us;
	end.value = runner_status;
	if (event == RUNNER_SPOKE)
		end.value = W_EXITCODE(
			said == 'D' && read(INIT_RUNNER_FD, &code, 1) == 1 ? code : 1, 0);

	kill(-1, SIGKILL);
	/* Behind a wall nothing can have been left half done, so the answer need not wait. */
	while (event != RUNNER_SPOKE && (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR))
		;
	end.scratch_full = scratch_is_full();
	tell(&end);
}

int main(void)
{
	sigset_t children;

	check("read setup", read_all(INIT_SETUP_FD, &setup, sizeof(setup)));
	close(INIT_SETUP_FD);
	check("ignore SIGPIPE", signal(SIGPIPE, SIG_IGN) == SIG_ERR ? -errno : 0);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	/* It has been blocked since the monitor, so no exit has been missed. */
	waiting[CHILD_CHANGED].fd = or_errno(signalfd(-1, &children, SFD_CLOEXEC));
	check("watch children", waiting[CHILD_CHANGED].fd);

	await_runner();
	static struct job job;
	job.fd = await_claim();
	place_job(&job);
	run(&job);
	pack_results(&job, &setup);
	close(job.fd);

	/* Tearing the sandbox down is slow, so it waits until the caller has its answer. */
	poll(waiting, 1, -1);
	_exit(EXIT_SUCCESS);
}
