#include "init/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
	MONITOR,
	RUNNER,
	FRONT,
	CHILDREN,
	LISTENER,
	OUTPUT
};

static struct pollfd waiting[OUTPUT + 2] = { [OUTPUT].fd = -1, [OUTPUT + 1].fd = -1 };

int watch_start(int listener)
{
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	waiting[MONITOR] = (struct pollfd){ INIT_MONITOR_FD, POLLIN, 0 };
	waiting[LISTENER] = (struct pollfd){ listener, POLLIN, 0 };
	watch_runner(INIT_RUNNER_FD);
	watch_front(-1);
	/* It has been blocked since the monitor, so no exit has been missed. */
	waiting[CHILDREN] = (struct pollfd){ signalfd(-1, &children, SFD_CLOEXEC), POLLIN, 0 };
	return or_errno(waiting[CHILDREN].fd);
}

void watch_runner(int fd)
{
	waiting[RUNNER] = (struct pollfd){ fd, POLLIN, 0 };
}

void watch_front(int fd)
{
	waiting[FRONT] = (struct pollfd){ fd, 0, 0 };
}

void watch_output(const int *drains)
{
	for (size_t i = 0; i < 2; i++) {
		close_fd(&waiting[OUTPUT + i].fd);
		waiting[OUTPUT + i] =
			(struct pollfd){ drains ? fcntl(drains[i], F_DUPFD_CLOEXEC, 0) : -1, POLLIN,
					 0 };
	}
}

static bool runner_was_reaped(struct watch *watch)
{
	struct signalfd_siginfo info;

	read_all(waiting[CHILDREN].fd, &info, sizeof(info));
	for (pid_t pid; (pid = waitpid(-1, &watch->runner_status, WNOHANG | __WALL)) > 0;)
		if (pid == watch->runner)
			return true;
	return false;
}

enum event watch_next(struct watch *watch, int timeout_ms)
{
	for (uint64_t start_us = now_us();;) {
		int passed_ms = (int)((now_us() - start_us) / 1000);
		int left_ms = timeout_ms < 0 ? -1 : MAX(timeout_ms - passed_ms, 0);

		if (left_ms == 0)
			return TIME_PASSED;
		if (TEMP_FAILURE_RETRY(poll(waiting, COUNT(waiting), left_ms)) < 0)
			init_fail(NOTE_FAILED, "poll", -errno);
		if (waiting[RUNNER].revents) {
			if (read(INIT_RUNNER_FD, &watch->said, 1) == 1)
				return RUNNER_SPOKE;
			watch_runner(-1);
		}
		if (waiting[CHILDREN].revents && runner_was_reaped(watch))
			return RUNNER_ENDED;
		if (waiting[MONITOR].revents)
			return MONITOR_SPOKE;
		if (waiting[FRONT].revents)
			return FRONT_LEFT;
		if (waiting[LISTENER].revents & POLLIN)
			denials_answer(waiting[LISTENER].fd, watch->setup, watch->denied);
		else if (waiting[LISTENER].revents)
			waiting[LISTENER].fd = -1;
		for (size_t i = 0; i < 2; i++)
			if (waiting[OUTPUT + i].revents &&
			    earlier_read(i, waiting[OUTPUT + i].fd) == 0)
				close_fd(&waiting[OUTPUT + i].fd);
	}
}
