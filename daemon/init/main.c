/* The life of a sandbox, from inside: wait for the runner, park, take a job, end everything. */
#include "init/watch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

/* A runner may miss a signal that comes just as its call begins. */
#define INTERRUPT_AGAIN_MS 500

static const struct init_setup *setup;
static struct watch watch;
static bool background;
static char checkpoints[CHECKPOINTS_SIZE];

static void check(const char *step, int result)
{
	if (result < 0)
		init_fail(NOTE_FAILED, step, result);
}

static void expect(enum event wanted)
{
	enum event event = watch_next(&watch, -1);

	if (event == RUNNER_ENDED)
		init_fail(NOTE_RUNNER_DIED, "", -watch.runner_status);
	check("hear from runner", event == wanted ? 0 : -EPROTO);
}

static void await_runner(void)
{
	struct confined confined;
	struct fds listener = { 0 };

	check("start runner", message_receive(INIT_RUNNER_FD, &confined, sizeof(confined),
					      &listener, &watch.runner, MSG_WAITALL));
	confined.step[sizeof(confined.step) - 1] = '\0';
	check(confined.step, -confined.error);
	check("watch runner", listener.count == 1 ? watch_start(listener.fd[0]) : -EBADMSG);

	/* What a runtime probes for while it starts is no fault of the snippet's, and is not
	 * marked. */
	expect(RUNNER_SPOKE);
	check("hear from runner", watch.said == 'R' ? 0 : -EPROTO);
	if (setup->wall)
		check("check the wall", wall_check(watch.runner));
	else if (!setup->session)
		watch_runner(-1);
	init_tell(&(struct note){ .type = NOTE_READY });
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

static void await_claim(struct fds *fds, bool first)
{
	struct command command;

	/* An interrupt may have crossed the end of the call that it was meant for. */
	do {
		fds_close(fds);
		expect(MONITOR_SPOKE);
		check("receive claim",
		      message_receive(INIT_MONITOR_FD, &command, sizeof(command), fds, NULL, 0));
		if (command.type == COMMAND_MOUNT)
			mounts_attach(&command.mount, fds->count ? fds->fd[0] : -1);
	} while (command.type != COMMAND_CLAIM);
	check("receive claim",
	      fds->count == (setup->session ? CLAIM_SESSION_FDS : CLAIM_FDS) ? 0 : -EBADMSG);
	watch_output(NULL);
	background = command.background;
	if (!first)
		return;
	mounts_finish(command.mount_count, setup->protect);
	check("drop capabilities", keep_only_kill());
}

/* If the runner was killed meanwhile, that shows as its exit. */
static void send_job(const struct job *job, struct fds *fds)
{
	auto_fds struct fds stdio = { 0 };

	for (size_t i = 0; setup->session && i < 3; i++) {
		/* An earlier call may have left one nonblocking. */
		fcntl(fds->fd[CLAIM_STDIO + i], F_SETFL, 0);
		fds_add(&stdio, take_fd(&fds->fd[CLAIM_STDIO + i]));
	}
	message_send(INIT_RUNNER_FD, job->fields.data, job->fields.size, &stdio, 0);
}

static void take_over_output(const struct fds *fds)
{
	watch_front(-1);
	watch_output(fds->fd + CLAIM_DRAINS);
}

/* False unless the runner has said something of a session's copies. runners/README.md lists it. */
static bool hear_of_copies(pid_t *keeper)
{
	if (!setup->session || !watch.said || !strchr("KTL", watch.said))
		return false;
	if (watch.said == 'L') {
		uint32_t size;

		memset(checkpoints, 0, sizeof(checkpoints));
		return read_all(INIT_RUNNER_FD, &size, sizeof(size)) == 0 &&
		       size < sizeof(checkpoints) &&
		       read_all(INIT_RUNNER_FD, checkpoints, size) == 0;
	}
	pid_t pid;
	if (read_all(INIT_RUNNER_FD, &pid, sizeof(pid)) < 0 || pid <= 1)
		return false;
	*(watch.said == 'K' ? keeper : &watch.runner) = pid;
	return true;
}

/* A keeper is our child, unless it has been reaped. The clerk would take __WALL. */
static bool is_waiting(pid_t keeper)
{
	return keeper && waitpid(keeper, NULL, WNOHANG) == 0;
}

/* Returns RUNNER_SPOKE or RUNNER_ENDED. */
static enum event await_end(struct fds *fds, struct note *end)
{
	struct command command = { .type = COMMAND_INTERRUPT };
	pid_t keeper = 0;

	watch_front(setup->session ? fds->fd[CLAIM_JOB] : -1);
	for (bool interrupting = false;;) {
		enum event event = watch_next(&watch, interrupting ? INTERRUPT_AGAIN_MS : -1);

		if (event == RUNNER_SPOKE && hear_of_copies(&keeper))
			continue;
		/* Its answer has crossed the signal that kills it. */
		if (event == RUNNER_SPOKE && interrupting && command.type == COMMAND_ABORT &&
		    watch.said == 'D' && read(INIT_RUNNER_FD, &watch.said, 1) == 1)
			continue;
		if (event == RUNNER_ENDED && !end->rolled_back && is_waiting(keeper)) {
			end->value = watch.runner_status;
			end->rolled_back = true;
			watch.runner = keeper;
			interrupting = false;
			continue;
		}
		if (event == RUNNER_SPOKE && is_waiting(keeper))
			kill(keeper, SIGKILL);
		if (event == RUNNER_SPOKE || event == RUNNER_ENDED)
			return event;
		if (event == FRONT_LEFT) {
			take_over_output(fds);
			continue;
		}
		if (event == MONITOR_SPOKE)
			check("receive interrupt", message_receive(INIT_MONITOR_FD, &command,
								   sizeof(command), NULL, NULL, 0));
		interrupting = !end->rolled_back;
		if (interrupting && command.type == COMMAND_ABORT)
			kill(watch.runner, SIGKILL);
		else if (interrupting)
			interrupt_call(watch.runner, background);
	}
}

static void measure_scratch(struct note *end)
{
	struct statvfs scratch;

	if (statvfs("/snip", &scratch) < 0)
		return;
	end->scratch_bytes = (scratch.f_blocks - scratch.f_bfree) * scratch.f_frsize;
	end->scratch_full = scratch.f_bavail == 0 || scratch.f_ffree == 0;
	if (setup->draft && statvfs(mounts_workspace(), &scratch) == 0)
		end->scratch_full |= scratch.f_bavail == 0 || scratch.f_ffree == 0;
}

static void reap_all(void)
{
	/* The clerk is the one child that only __WALL would wait for. */
	while (waitpid(-1, NULL, setup->draft ? 0 : __WALL) > 0 || errno == EINTR)
		;
}

/* Returns true if the runner waits for another job. */
static bool run(const struct job *job, struct fds *fds)
{
	struct note end = { .type = NOTE_ENDED };
	uint64_t started_us = now_us();
	unsigned char code = 1;

	watch.denied = end.denied_calls;
	if (background)
		interrupt_prepare(watch.runner);
	send_job(job, fds);
	init_tell(&(struct note){ .type = NOTE_STARTED });
	bool done = await_end(fds, &end) == RUNNER_SPOKE;
	watch.denied = NULL;
	end.duration_us = now_us() - started_us;
	bool proper = done && watch.said == 'D' && read(INIT_RUNNER_FD, &code, 1) == 1;
	end.goes_on = proper && setup->session;
	if (!end.rolled_back)
		end.value = done ? W_EXITCODE(code, 0) : watch.runner_status;
	end.rolled_back &= end.goes_on;
	FORMAT(end.checkpoints, "%s", checkpoints);

	if (!end.goes_on)
		draft_kill_all(setup);
	/* In a pure tier nothing can have been left half done, so the answer need not wait. */
	if (!proper)
		reap_all();
	measure_scratch(&end);
	init_tell(&end);
	return end.goes_on;
}

static bool serve_job(bool first)
{
	struct fds fds = { 0 };
	bool goes_on = setup->session;

	await_claim(&fds, first);
	struct job job = { .fd = fds.fd[CLAIM_JOB], .files_dir = FILES_DIR };
	int r = place_job(&job, !first);
	if (r < 0) {
		init_tell_failure(NOTE_NOT_PLACED, job.name, r);
	} else {
		if (!first)
			draft_inspect(ERRAND_BEFORE, NULL);
		if (setup->session)
			earlier_send(job.fd, fds.fd + CLAIM_DRAINS);
		goes_on = run(&job, &fds);
		pack_results(&job, setup);
	}
	/* Until the front has hung up, it may still be reading this call's output. */
	if (goes_on) {
		shutdown(job.fd, SHUT_WR);
		while (read(job.fd, job.name, sizeof(job.name)) > 0)
			;
		take_over_output(&fds);
	}
	buffer_free(&job.fields);
	buffer_free(&job.patterns);
	fds_close(&fds);
	return goes_on;
}

void init_serve(const struct init_setup *given)
{
	struct command command;

	/* Anywhere else, its kill(-1) would reach far more than a run. */
	check("start as pid 1", getpid() == 1 ? 0 : -EPERM);
	setup = watch.setup = given;
	check("ignore SIGPIPE", signal(SIGPIPE, SIG_IGN) == SIG_ERR ? -errno : 0);
	await_runner();
	for (bool first = true; serve_job(first);)
		first = false;

	/* Tearing the sandbox down is slow, so it waits until the caller has its answer. */
	while (message_receive(INIT_MONITOR_FD, &command, sizeof(command), NULL, NULL, 0) == 0)
		;
	_exit(EXIT_SUCCESS);
}
