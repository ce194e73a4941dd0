#include "monitor/serve.h"

#include <malloc.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "host/disposal.h"
#include "host/lookup.h"
#include "host/record.h"
#include "host/worker.h"
#include "monitor/audit.h"
#include "monitor/caller.h"
#include "monitor/listener.h"
#include "monitor/pool.h"

static pid_t command_pid;
static int exit_status;
static sd_event_source *drain_deadline;

/* Loading reads files and looks up names, so a worker does it. */
static struct worker loader;
static sd_event_source *loading;
static struct policy *loaded;
static char load_error[POLICY_ERROR_SIZE];
static struct signalfd_siginfo load_signal;
static bool load_again;

static void load_policy(void *context UNUSED)
{
	loaded = policy_load(&monitor.policy_source, load_error);
}

static int on_loaded(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
		     void *context UNUSED)
{
	struct policy *old = monitor.policy;

	if (!worker_wait(&loader, 0))
		return 0;
	FORMAT(monitor.reload_error, "%s", load_error);
	audit_reload(load_signal.ssi_uid, (pid_t)load_signal.ssi_pid, load_error);
	if (loaded) {
		lookup_warnings(loaded);
		monitor.policy = loaded;
		monitor.reloads++;
		pools_drop();
		queue_recheck();
		policy_unref(old);
		/* Loading leaves holes all over the heap. */
		malloc_trim(0);
	}
	log_line(loaded ? "policy reloaded" : "the policy has errors; the old one stays in force");
	/* Another signal came meanwhile, perhaps for a file that had been read already. */
	if (!load_again || worker_give(&loader, load_policy, NULL) < 0) {
		unwatch(&loading);
		sd_notify(false, "READY=1");
	}
	load_again = false;
	return 0;
}

static void reload(const struct signalfd_siginfo *info)
{
	load_signal = *info;
	sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%ju", (uintmax_t)now_us());
	records_reopen();
	load_again = loading;
	if (load_again || worker_give(&loader, load_policy, NULL) < 0)
		return;
	watch_fd(&loading, loader.idle_fd, on_loaded, NULL);
	/* So that a request which follows the signal usually meets the new policy. */
	if (worker_wait(&loader, WORKER_PATIENCE_MS))
		on_loaded(NULL, -1, 0, NULL);
}

static int on_out_of_time(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context UNUSED)
{
	callers_cut_short();
	return 0;
}

static void drain(bool at_once)
{
	if (!monitor.draining)
		sd_notify(false, "STOPPING=1");
	set_timer(&drain_deadline,
		  at_once || monitor.draining ? 0 : daemon_limit(KEY_DRAIN_TIMEOUT) * 1000,
		  on_out_of_time, NULL);
	monitor.draining = true;
	listener_close();
}

/* As pid 1 of a container, the monitor inherits every orphan. */
static void reap(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		if (pid != command_pid)
			continue;
		command_pid = 0;
		exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
		drain(true);
	}
}

static int on_signal(sd_event_source *source UNUSED, const struct signalfd_siginfo *info,
		     void *context UNUSED)
{
	if (info->ssi_signo == SIGCHLD)
		reap();
	else if (info->ssi_signo == SIGHUP)
		reload(info);
	else if (!command_pid)
		drain(false);
	/* A terminal has signalled the command too. */
	else if (info->ssi_code != SI_KERNEL)
		kill(command_pid, (int)info->ssi_signo);
	return 0;
}

static bool drained(void)
{
	if (!callers_dismiss())
		return false;
	sessions_drop();
	pools_drop();
	return disposals_pending() == 0;
}

int serve_prepare(void)
{
	static const int signals[] = { SIGCHLD, SIGHUP, SIGINT, SIGTERM };
	sigset_t set;

	TRY(sd_event_default(&event_loop));
	sigemptyset(&set);
	for (size_t i = 0; i < COUNT(signals); i++) {
		/* An ignored SIGCHLD would be inherited by init, whose children would leave no
		 * status. */
		(void)signal(signals[i], SIG_DFL);
		sigaddset(&set, signals[i]);
		TRY_SYS(sigprocmask(SIG_BLOCK, &set, NULL));
		TRY(sd_event_add_signal(event_loop, NULL, signals[i], on_signal, NULL));
	}
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	return sd_event_set_watchdog(event_loop, true);
}

/* Only now, as capabilities and blocked signals are each thread's own. */
static int start_workers(void)
{
	mallopt(M_ARENA_MAX, 1);
	TRY(records_start());
	TRY(lookups_start(monitor.lib_dir));
	TRY(worker_start(&loader, "reload"));
	return log_start();
}

int serve(pid_t command)
{
	TRY(start_workers());
	lookup_warnings(monitor.policy);
	command_pid = command;
	monitor.started_us = now_us();
	callers_open();
	sd_notify(false, "READY=1");
	do {
		TRY(sd_event_run(event_loop, UINT64_MAX));
		queue_advance();
	} while (!monitor.draining || !drained());
	records_flush();
	return exit_status;
}
