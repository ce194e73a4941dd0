#include "monitor/run.h"

#include <sys/socket.h>

#include "monitor/audit.h"
#include "monitor/ids.h"
#include "monitor/queue.h"
#include "sandbox/cgroup.h"
#include "sandbox/process.h"
#include "sandbox/share.h"

#define CGROUP(run) id_cgroup((run)->box->run_id).text

static void drop_helper(struct run *run)
{
	unwatch(&run->helper_reply);
	process_kill(run->helper_pidfd);
	close_fd(&run->helper_pidfd);
	close_fd(&run->helper_socket);
}

void run_unprepare(struct run *run)
{
	pool_withdraw(&run->order);
	drop_helper(run);
	unwatch(&run->timeout);
	unwatch(&run->cpu_check);
	unwatch(&run->memory_event);
	if (run->box)
		pool_refill_soon(run->permit.profile, run->permit.preload);
	box_free(run->box);
	run->box = NULL;
}

static void run_free(struct run *run)
{
	queue_remove(run);
	run_unprepare(run);
	free(run);
}

void run_refuse(struct run *run, const struct refusal *why, int errors_fd)
{
	caller_refuse(run->connection, &run->ask, why, errors_fd);
	run_free(run);
}

static void fail(struct run *run, const char *step, int error)
{
	struct refusal why;

	refuse(&why, INTERNAL, "%s: %s", step, strerror(-error));
	log_line("%s", why.message);
	run_refuse(run, &why, -1);
}

static void conclude(struct run *run, bool heard)
{
	struct tell tell = tell_of(TELL_VERDICT);

	verdict_reach(run, &tell.verdict);
	audit_run(&run->connection->peer, &run->ask, &tell.verdict);
	if (heard)
		caller_tell(run->connection, run->ask.ticket, &tell, NULL);
	run_free(run);
}

void run_stop(struct run *run, enum status reason)
{
	if (run->stopped_for != STATUS_OK || run->state == RUN_ENDED)
		return;
	run->stopped_for = reason;
	if (run->state < RUN_PLACING) {
		conclude(run, true);
		return;
	}
	/* Init is spared, to send back the run's files. */
	cgroup_kill(CGROUP(run));
	box_expect(run->box, true);
}

void runs_abandon(struct connection *connection)
{
	struct run_list *lists[] = { &connection->caller->queued, &connection->caller->admitted };

	for (size_t i = 0; i < COUNT(lists); i++) {
		FOR_EACH_SAFE(run, lists[i], link) {
			if (run->connection != connection)
				continue;
			if (run->state != RUN_ENDED && run->stopped_for == STATUS_OK)
				run->stopped_for = STATUS_CANCELLED;
			conclude(run, false);
		}
	}
}

void run_hear_front(struct run *run, const struct ask *ask)
{
	if (run && ask->type == ASK_CANCEL) {
		run_stop(run, STATUS_CANCELLED);
	} else if (run) {
		run->front_finished = true;
		run->cuts = ask->detail;
		if (run->state == RUN_ENDED)
			conclude(run, true);
	}
}

static int on_timeout(sd_event_source *source UNUSED, uint64_t us UNUSED, void *run)
{
	run_stop(run, STATUS_TIMEOUT);
	return 0;
}

static int on_out_of_memory(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
			    void *context)
{
	struct run *run = context;

	unwatch(&run->memory_event);
	run_stop(run, STATUS_MEMORY_LIMIT);
	return 0;
}

/* Looks again at the first moment that the run could have used up what is left. */
static int on_cpu_check(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct run *run = context;
	uint64_t used_us = cgroup_cpu_us(CGROUP(run)) - run->cpu_before_us;
	uint64_t limit_us = run->permit.cpu_limit_ms * 1000;
	uint64_t cpus = howmany(run->permit.profile->values[KEY_CPUS].number, 1000);

	if (used_us >= limit_us)
		run_stop(run, STATUS_CPU_LIMIT);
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

static void on_note(struct box *box, const struct note *note)
{
	struct run *run = box->holder;
	struct refusal why;

	if (note->type == NOTE_STARTED && run->state == RUN_PLACING) {
		start_clocks(run);
	} else if (note->type == NOTE_ENDED && run->state == RUN_RUNNING) {
		run->state = RUN_ENDED;
		run->end = *note;
		box_expect(box, true);
		if (run->front_finished)
			conclude(run, true);
	} else if (note->type == NOTE_RUNNER_DIED && run->stopped_for != STATUS_OK) {
		conclude(run, true);
	} else {
		box_explain(box, note, &why);
		if (why.code == INTERNAL)
			log_line("%s", why.message);
		run_refuse(run, &why, -1);
	}
}

static int send_claim(struct run *run, const struct fds *mounts, int job_fd)
{
	const struct section *database = run->permit.database;
	struct fds fds = { 1, { job_fd } };
	struct claim claim;

	memset(&claim, 0, sizeof(claim));
	if (database)
		claim.database =
			database->values[KEY_ROLE].rule ? DATABASE_IS_SOCKET : DATABASE_IS_DIR;
	FORMAT(claim.workspace, "%s", run->ask.workspace);
	claim.workspace_writable =
		*claim.workspace && run->permit.profile->values[KEY_WORKSPACE].number == ACCESS_RW;
	for (size_t i = 0; i < mounts->count; i++)
		fds_add(&fds, mounts->fd[i]);
	return message_send(run->box->socket, &claim, sizeof(claim), &fds, MSG_DONTWAIT);
}

static void claim(struct run *run, const struct fds *mounts)
{
	struct tell tell = tell_of(TELL_START);
	struct box *box = run->box;
	auto_fds struct fds fds = { 0 };
	int pair[2] = { -1, -1 };

	int r = cgroup_change_memory(CGROUP(run), box->profile->values[KEY_MEMORY].number,
				     run->permit.memory_bytes);
	if (r == -EBUSY) {
		run_stop(run, STATUS_MEMORY_LIMIT);
		return;
	}
	if (r >= 0)
		r = or_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	auto_close int inits_end = pair[1];
	fds_add(&fds, pair[0]);
	run->cpu_before_us = cgroup_cpu_us(CGROUP(run));
	if (r < 0 || (r = send_claim(run, mounts, inits_end)) < 0) {
		fail(run, "claim a sandbox", r);
		return;
	}
	for (size_t i = 0; i < COUNT(box->stdio); i++)
		fds_add(&fds, take_fd(&box->stdio[i]));
	permit_terms(&run->permit, &tell.terms);
	caller_tell(run->connection, run->ask.ticket, &tell, &fds);
	run->state = RUN_PLACING;
	watch_fd(&run->memory_event, box->memory_event_fd, on_out_of_memory, run);
	box_expect(box, true);
}

static int on_mounts(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *context)
{
	struct run *run = context;
	auto_fds struct fds mounts = { 0 };
	struct refusal why;
	int r = message_receive(fd, &why, sizeof(why), &mounts, NULL, MSG_DONTWAIT);

	drop_helper(run);
	if (r < 0)
		fail(run, "prepare the mounts", r);
	else if (mounts.count == 0)
		run_refuse(run, &why, -1);
	else
		claim(run, &mounts);
	return 0;
}

static int start_helper(struct run *run)
{
	const struct peer *peer = &run->connection->peer;
	const struct value *database = run->permit.database ? run->permit.database->values : NULL;
	bool server = database && database[KEY_ROLE].rule, writable = run->permit.database_writable;
	struct share share = {
		.profile = run->permit.profile,
		.run_id = run->box->run_id,
		.database = database ? database[server && writable ? KEY_WRITE_PATH : KEY_PATH].text
				     : NULL,
		.database_is_socket = server,
		.database_writable = writable,
		.workspace = *run->ask.workspace ? run->ask.workspace : NULL,
		.caller = &peer->identity,
		.caller_namespace_fd = peer->namespace_fd,
		.caller_root_fd = peer->root_fd,
	};
	int pair[2];

	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	auto_close int theirs = pair[1];
	run->helper_socket = pair[0];
	pid_t pid = fork_held(&run->helper_pidfd);
	if (pid == 0)
		share_and_exit(&share, theirs);
	TRY(pid);
	watch_fd(&run->helper_reply, run->helper_socket, on_mounts, run);
	box_expect(run->box, true);
	return 0;
}

static void on_filled(struct order *order, struct box *box)
{
	struct run *run = (struct run *)order;
	int r = 0;

	run->box = box;
	box->listener = on_note;
	box->holder = run;
	if (!run->permit.database && !*run->ask.workspace)
		claim(run, &(struct fds){ 0 });
	else if ((r = start_helper(run)) < 0)
		fail(run, "start the mount helper", r);
}

static void on_failed(struct order *order, const struct refusal *why, int errors_fd)
{
	run_refuse((struct run *)order, why, errors_fd);
}

void run_admit(struct run *run)
{
	run->state = RUN_PREPARING;
	pool_order(&run->order, run->permit.profile, run->permit.preload);
}

struct run *run_new(struct connection *connection, const struct ask *ask,
		    const struct permit *permit)
{
	struct run *run = must(malloc(sizeof(*run)));

	*run = (struct run){
		.order = { .filled = on_filled, .failed = on_failed },
		.connection = connection,
		.ask = *ask,
		.permit = *permit,
		.helper_socket = -1,
		.helper_pidfd = -1,
		.asked_us = now_us(),
	};
	/* The record has the main names. */
	FORMAT(run->ask.language, "%s", permit->language->name);
	FORMAT(run->ask.tier, "%s", permit->profile->tier->name);
	return run;
}
