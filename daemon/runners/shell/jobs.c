/*
 * Keeps an interrupt from a background session's `&` jobs. Runs confined, as the run's user.
 *
 * bash only has them ignore SIGINT, which a program such as node undoes. So each of the shell's
 * children leads a process group, out of init's reach. On SIGURG the shell interrupts those that
 * it has started since its last `&`.
 */
#include "runners/shell/jobs.h"

#include "runners/common/call.h"
#include "runners/shell/bash.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

/* The latest children. Only those of one pipeline can still be running. */
static pid_t foreground[256], noted;
static size_t count;
static bool is_shell_forking;

static void note_last_child(void)
{
	if (last_made_pid == last_asynchronous_pid)
		count = 0;
	else if (last_made_pid != noted && last_made_pid > 1)
		foreground[count++ % COUNT(foreground)] = last_made_pid;
	noted = last_made_pid;
}

static void before_fork(void)
{
	is_shell_forking = call_is_ours();
	note_last_child();
}

static void in_child(void)
{
	if (is_shell_forking)
		setpgid(0, 0);
}

static void interrupt_foreground(int number UNUSED)
{
	int error = errno;
	siginfo_t info;

	note_last_child();
	/* What a finished command has left in its group is in the background too. */
	for (size_t i = 0; i < MIN(count, COUNT(foreground)); i++)
		if (waitid(P_PID, (id_t)foreground[i], &info, WEXITED | WNOHANG | WNOWAIT) == 0)
			kill(-foreground[i], SIGINT);
	errno = error;
}

void jobs_begin_call(void)
{
	static bool is_set_up;

	if (!is_set_up)
		is_set_up = pthread_atfork(before_fork, NULL, in_child) == 0;
	noted = last_made_pid;
	count = 0;
	sigaction(SIGURG,
		  &(struct sigaction){ .sa_handler = interrupt_foreground, .sa_flags = SA_RESTART },
		  NULL);
}
