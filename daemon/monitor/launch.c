/* From a run's admission to the moment that its front and its sandbox are joined. */
#include "monitor/run.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "monitor/ids.h"
#include "monitor/session.h"
#include "sandbox/cgroup.h"
#include "sandbox/share.h"

static int on_out_of_memory(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
			    void *context)
{
	struct run *run = context;

	unwatch(&run->memory_event);
	run_kill(run, STATUS_MEMORY_LIMIT);
	return 0;
}

static int on_proxy_exit(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
			 void *run)
{
	run_fail(run, "the network proxy ended", -ECONNABORTED);
	return 0;
}

/* Fills `inside` with a claim's descriptors, and `outside` with the front's. */
static int make_channels(struct run *run, struct fds *inside, struct fds *outside)
{
	struct box *box = run->box;
	int pair[2];

	TRY_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	fds_add(inside, pair[0]);
	fds_add(outside, pair[1]);
	if (!run->session) {
		for (size_t i = 0; i < box->stdio.count; i++)
			fds_add(outside, take_fd(&box->stdio.fd[i]));
		return 0;
	}
	TRY(box_make_pipes(box, inside, outside));
	for (size_t i = START_STDOUT; i <= START_STDERR; i++) {
		int copy = fcntl(outside->fd[i], F_DUPFD_CLOEXEC, 0);

		TRY_SYS(copy);
		fds_add(inside, copy);
	}
	return 0;
}

static int send_claim(struct run *run, struct fds *mounts, struct fds *outside)
{
	const struct section *database = run->permit.database;
	const struct profile *profile = run->permit.profile;
	auto_fds struct fds inside = { 0 };
	struct claim claim;

	memset(&claim, 0, sizeof(claim));
	if (database)
		claim.database =
			database->values[KEY_ROLE].rule ? DATABASE_IS_SOCKET : DATABASE_IS_DIR;
	FORMAT(claim.workspace, "%s", run->ask.workspace);
	claim.workspace_writable =
		*claim.workspace && profile->values[KEY_WORKSPACE].number == ACCESS_RW;
	TRY(make_channels(run, &inside, outside));
	for (size_t i = 0; i < mounts->count; i++)
		fds_add(&inside, take_fd(&mounts->fd[i]));
	if (run->box->proxy_listener >= 0) {
		TRY(proxy_start(&run->proxy, profile, run->box->proxy_listener));
		watch_fd(&run->proxy_exit, run->proxy.pidfd, on_proxy_exit, run);
	}
	return message_send(run->box->socket, &claim, sizeof(claim), &inside, MSG_DONTWAIT);
}

static void claim(struct run *run, struct fds *mounts)
{
	struct box *box = run->box;
	struct cgroup_name cgroup = id_cgroup(box->run_id);
	struct tell tell = tell_of(TELL_START);
	auto_fds struct fds outside = { 0 };

	int r = run->intact
			? cgroup_freeze(cgroup.text, false)
			: cgroup_change_memory(cgroup.text, box->profile->values[KEY_MEMORY].number,
					       run->permit.memory_bytes);
	if (r == -EBUSY) {
		run_kill(run, STATUS_MEMORY_LIMIT);
		return;
	}
	run->cpu_before_us = cgroup_cpu_us(cgroup.text);
	if (r < 0 || (r = send_claim(run, mounts, &outside)) < 0) {
		run_fail(run, "claim a sandbox", r);
		return;
	}
	permit_terms(&run->permit, &run->ask, &tell.terms);
	session_name_code(run, &tell.terms);
	caller_tell(run->connection, run->ask.ticket, &tell, &outside);
	run->state = RUN_PLACING;
	run->intact = false;
	watch_fd(&run->memory_event, box->memory_event_fd, on_out_of_memory, run);
	box_expect(box, true);
}

static int on_mounts(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *context)
{
	struct run *run = context;
	auto_fds struct fds mounts = { 0 };
	struct refusal why;
	int r = message_receive(fd, &why, sizeof(why), &mounts, NULL, MSG_DONTWAIT);

	unwatch(&run->helper_reply);
	if (r < 0)
		run_fail(run, "prepare the mounts", r);
	else if (mounts.count == 0)
		run_refuse(run, &why, -1);
	else
		claim(run, &mounts);
	return 0;
}

static int start_mount_helper(struct run *run)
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
	int r;

	run->box = box;
	box->listener = run_hear_box;
	box->holder = run;
	/* A session that is open has its mounts. */
	if (run->intact || (!run->permit.database && !*run->ask.workspace))
		claim(run, &(struct fds){ 0 });
	else if ((r = start_mount_helper(run)) < 0)
		run_fail(run, "start the mount helper", r);
}

static void on_failed(struct order *order, const struct refusal *why, int errors_fd)
{
	run_refuse((struct run *)order, why, errors_fd);
}

void run_launch(struct run *run)
{
	struct refusal why;

	run->state = RUN_PREPARING;
	run->order.filled = on_filled;
	run->order.failed = on_failed;
	if (run->permit.session && session_begin_call(run, &why) < 0)
		run_refuse(run, &why, -1);
	else if (run->lost_before)
		run_conclude(run);
	else if (run->box)
		on_filled(&run->order, run->box);
	else
		pool_order(&run->order, &run->permit);
}
