#include "monitor/run.h"

#include <sys/socket.h>

#include "monitor/audit.h"
#include "monitor/ids.h"
#include "monitor/queue.h"
#include "monitor/session.h"
#include "sandbox/cgroup.h"
#include "sandbox/process.h"

#define CGROUP(run) id_cgroup((run)->box->run_id).text

struct run *run_new(struct connection *connection, const struct ask *ask,
		    const struct permit *permit)
{
	struct run *run = must(malloc(sizeof(*run)));

	*run = (struct run){
		.connection = connection,
		.ask = *ask,
		.policy = policy_ref(monitor.policy),
		.permit = *permit,
		.proxy = NO_PROXY,
		.helper_socket = -1,
		.helper_pidfd = -1,
		.asked_us = now_us(),
	};
	connection->holders++;
	/* The record has the main names. */
	FORMAT(run->ask.language, "%s", permit->language->name);
	FORMAT(run->ask.tier, "%s", permit->profile->tier->name);
	return run;
}

void run_unprepare(struct run *run)
{
	pool_withdraw(&run->order);
	unwatch(&run->helper_reply);
	unwatch(&run->timeout);
	unwatch(&run->cpu_check);
	unwatch(&run->memory_event);
	unwatch(&run->proxy_exit);
	process_kill(run->helper_pidfd);
	close_fd(&run->helper_pidfd);
	close_fd(&run->helper_socket);
	proxy_stop(&run->proxy);
	session_end_call(run);
	if (!run->box)
		return;
	if (run->state == RUN_PLACING || run->state == RUN_RUNNING)
		cgroup_kill(CGROUP(run));
	pool_refill_soon(&run->permit);
	box_free(run->box);
	run->box = NULL;
}

static void run_free(struct run *run)
{
	queue_remove(run);
	run_unprepare(run);
	connection_release(run->connection);
	policy_unref(run->policy);
	free(run);
}

void run_refuse(struct run *run, const struct refusal *why, int errors_fd)
{
	if (why->code == INTERNAL)
		log_line("%s", why->message);
	caller_refuse(run->connection, &run->ask, why, errors_fd);
	run_free(run);
}

void run_fail(struct run *run, const char *step, int error)
{
	struct refusal why;

	refuse(&why, INTERNAL, "%s: %s", step, strerror(-error));
	run_refuse(run, &why, -1);
}

void run_conclude(struct run *run)
{
	struct tell tell = tell_of(TELL_VERDICT);
	struct proxy_tally network;
	bool had_network = proxy_read_tally(&run->proxy, &network);

	verdict_reach(run, &network, &tell.verdict);
	audit_run(&run->connection->peer, &run->ask, &tell.verdict, had_network ? &network : NULL);
	caller_tell(run->connection, run->ask.ticket, &tell, NULL);
	run->told_lost = tell.verdict.session == SESSION_LOST;
	run_free(run);
}

static void note_reason(struct run *run, enum status reason)
{
	if (run->stopped_for == STATUS_OK && run->state != RUN_ENDED)
		run->stopped_for = reason;
}

void run_kill(struct run *run, enum status reason)
{
	note_reason(run, reason);
	if (run->state < RUN_PLACING) {
		run_conclude(run);
	} else if (!run->killed) {
		/* Init is spared, to send back the run's files. */
		cgroup_kill(CGROUP(run));
		run->killed = true;
		run->intact = false;
		box_expect(run->box, true);
	}
}

static int on_interrupt_ignored(sd_event_source *source UNUSED, uint64_t us UNUSED, void *run)
{
	run_kill(run, STATUS_CANCELLED);
	return 0;
}

/* A session's call is asked to stop, so that its state may be kept. */
static void stop(struct run *run, enum status reason)
{
	static const struct claim interrupt = { .interrupt = true };

	if (run->stopped_for != STATUS_OK || run->state == RUN_ENDED)
		return;
	if (!run->session || run->state < RUN_PLACING ||
	    message_send(run->box->socket, &interrupt, sizeof(interrupt), NULL, MSG_DONTWAIT) < 0) {
		run_kill(run, reason);
		return;
	}
	note_reason(run, reason);
	set_timer(&run->timeout, run->permit.profile->values[KEY_INTERRUPT_TIMEOUT].number * 1000,
		  on_interrupt_ignored, run);
}

void runs_abandon(struct caller *caller, bool gently)
{
	struct run_list *lists[] = { &caller->queued, &caller->admitted };

	for (size_t i = 0; i < COUNT(lists); i++) {
		FOR_EACH_SAFE(run, lists[i], link) {
			bool in_call = run->state == RUN_PLACING || run->state == RUN_RUNNING;

			if (!run->connection->closed)
				continue;
			if (gently && run->session && in_call) {
				run->front_finished = true;
				stop(run, STATUS_CANCELLED);
			} else {
				note_reason(run, STATUS_CANCELLED);
				run_conclude(run);
			}
		}
	}
}

void run_hear_front(struct run *run, const struct ask *ask)
{
	if (run && ask->type == ASK_CANCEL) {
		stop(run, STATUS_CANCELLED);
	} else if (run) {
		run->front_finished = true;
		run->cuts = ask->detail;
		if (run->state == RUN_ENDED)
			run_conclude(run);
	}
}

static int on_timeout(sd_event_source *source UNUSED, uint64_t us UNUSED, void *run)
{
	stop(run, STATUS_TIMEOUT);
	return 0;
}

/* Looks again before the run could have used up what is left. */
static int on_cpu_check(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct run *run = context;
	uint64_t used_us = MAX(cgroup_cpu_us(CGROUP(run)), run->cpu_before_us) - run->cpu_before_us;
	uint64_t limit_us = run->permit.cpu_limit_ms * 1000;
	uint64_t cpus = howmany(run->permit.profile->values[KEY_CPUS].number, 1000);

	if (used_us >= limit_us)
		stop(run, STATUS_CPU_LIMIT);
	else
		set_timer(&run->cpu_check, (limit_us - used_us) / (2 * cpus) + 1000, on_cpu_check,
			  run);
	return 0;
}

static void start_clocks(struct run *run)
{
	run->state = RUN_RUNNING;
	run->started_us = now_us();
	if (run->stopped_for != STATUS_OK)
		return;
	box_expect(run->box, false);
	set_timer(&run->timeout, run->permit.timeout_ms * 1000, on_timeout, run);
	if (run->permit.cpu_limit_ms)
		on_cpu_check(NULL, 0, run);
}

static void stop_clocks(struct run *run, const struct note *end)
{
	run->state = RUN_ENDED;
	run->end = *end;
	run->intact = run->session && end->goes_on && !run->killed;
	unwatch(&run->timeout);
	unwatch(&run->cpu_check);
	box_expect(run->box, true);
	if (run->front_finished)
		run_conclude(run);
}

void run_hear_box(struct box *box, const struct note *note)
{
	struct run *run = box->holder;
	struct refusal why;

	if (note->type == NOTE_STARTED && run->state == RUN_PLACING) {
		start_clocks(run);
	} else if (note->type == NOTE_ENDED && run->state == RUN_RUNNING) {
		stop_clocks(run, note);
	} else if (note->type == NOTE_RUNNER_DIED && run->state == RUN_ENDED) {
		/* Its call was complete, but it cannot take another. */
		run->intact = false;
		unwatch(&box->notes);
	} else if (note->type == NOTE_FAILED && run->state == RUN_ENDED) {
		/* It did run, and the record must say so. The front knows what it has missed. */
		run->intact = false;
		run_conclude(run);
	} else if (note->type == NOTE_RUNNER_DIED && run->killed) {
		run_conclude(run);
	} else {
		run->intact =
			note->type == NOTE_NOT_PLACED && run->state == RUN_PLACING && !run->killed;
		box_explain(box, note, &why);
		run_refuse(run, &why, -1);
	}
}
