#include "monitor/sandbox.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "host/disposal.h"
#include "host/ids.h"
#include "sandbox/process.h"

/* Tearing a sandbox down would compete with its answer for the processor. */
#define TEARDOWN_DELAY_US 500

/* Whatever is not listed leads to BROKEN. A state that is `timed` must end within start_timeout. */
static const struct {
	bool timed;
	enum sandbox_state after[SANDBOX_EVENTS];
} states[SANDBOX_STATES] = {
	[BUILDING] = { true, { [IS_READY] = PARKED } },
	[PARKED] = { false, { [DO_MOUNT] = MOUNTING, [DO_CLAIM] = PLACING } },
	[MOUNTING] = { true, { [IS_MOUNTED] = PARKED } },
	[PLACING] = { true,
		      { [HAS_STARTED] = RUNNING, [JOB_REJECTED] = RESTING, [DO_KILL] = DYING } },
	[RUNNING] = { false, { [HAS_ENDED] = SPENT, [HAS_PAUSED] = RESTING, [DO_KILL] = DYING } },
	[DYING] = { true,
		    { [HAS_STARTED] = DYING,
		      [HAS_ENDED] = SPENT,
		      [HAS_PAUSED] = SPENT,
		      [DO_KILL] = DYING } },
	[SPENT] = { true, { [DO_KILL] = SPENT, [OVERDUE] = SPENT } },
	[RESTING] = { true, { [DO_FREEZE] = FROZEN, [DO_KILL] = SPENT, [OVERDUE] = RESTING } },
	[FROZEN] = { false, { [DO_MOUNT] = CHECKING, [DO_CLAIM] = PLACING, [DO_FREEZE] = FROZEN } },
	[CHECKING] = { true,
		       { [IS_MOUNTED] = FROZEN, [NOT_MOUNTED] = FROZEN, [DO_FREEZE] = FROZEN } },
	[BROKEN] = { true },
};

static sandbox_listener *listener;

static int on_deadline(sd_event_source *source, uint64_t us, void *context);

void sandboxes_open(sandbox_listener *given)
{
	listener = given;
}

static void enter(struct sandbox *sandbox, enum sandbox_state state)
{
	sandbox->state = state;
	sandbox->was_ready |= state == PARKED;
	unwatch(&sandbox->deadline);
	if (states[state].timed)
		set_timer(&sandbox->deadline,
			  sandbox->profile->values[KEY_START_TIMEOUT].number * 1000, on_deadline,
			  sandbox);
	if (state != BROKEN)
		return;
	cgroup_kill(sandbox->ids.run_id);
	process_kill(sandbox->init_pidfd);
	unwatch(&sandbox->notes);
}

static void step(struct sandbox *sandbox, enum sandbox_event event)
{
	enum sandbox_state next = states[sandbox->state].after[event];

	if (next != sandbox->state)
		enter(sandbox, next);
}

/* The listener may free the sandbox. */
static int announce(struct sandbox *sandbox, enum sandbox_event event, const struct cause *why)
{
	if (event < SANDBOX_EVENTS)
		step(sandbox, event);
	listener(sandbox, event, why);
	return 0;
}

static int fail(struct sandbox *sandbox, enum sandbox_event event, const char *what, int error)
{
	struct cause why;
	char text[sizeof(why.details[0])];

	FORMAT(text, "%s sandbox: %s", sandbox->profile->language->name, what);
	bool may_pass = !sandbox->was_ready && (error == -EAGAIN || error == -EMFILE);
	because(&why, may_pass ? CAUSE_SHORT_OF_RESOURCES : CAUSE_STEP_FAILED, text,
		DECIMAL(-error));
	return announce(sandbox, event, &why);
}

static int on_deadline(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct sandbox *sandbox = context;

	if (sandbox->state == CHECKING)
		return fail(sandbox, NOT_MOUNTED, "look at the session's directories", -ETIME);
	return fail(sandbox, OVERDUE, "wait for the sandbox", -ETIME);
}

/* Descriptors are taken only at the start, while it is still our own code that speaks. */
static int receive_note(struct sandbox *sandbox, struct note *note)
{
	auto_fds struct fds fds = { 0 };
	bool early = sandbox->state == BUILDING || sandbox->init_pidfd < 0;
	int r = message_receive(sandbox->socket, note, sizeof(*note), early ? &fds : NULL, NULL,
				MSG_DONTWAIT);

	/* A reset only says that init left a command unread; its last words are still to come. */
	TRY(r == -ECONNRESET ? -EAGAIN : r);
	note->step[sizeof(note->step) - 1] = '\0';
	note->checkpoints[sizeof(note->checkpoints) - 1] = '\0';
	if (note->type >= NOTE_READY)
		return note->type <= NOTE_RUNNER_DIED ? 0 : -EBADMSG;

	int *place = note->type == NOTE_LISTENING ? &sandbox->proxy_listener : &sandbox->init_pidfd;
	/* Short of descriptors, the kernel drops them. */
	if (early && fds.count == 0 && *place < 0)
		return *place = LOST_PIDFD;
	if (fds.count != 1 || *place >= 0 ||
	    (note->type == NOTE_LISTENING && !sandbox->profile->values[KEY_ALLOW_HOSTS].rule))
		return -EBADMSG;
	*place = take_fd(&fds.fd[0]);
	return 0;
}

static int on_note(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
		   void *context)
{
	struct sandbox *sandbox = context;
	const struct profile *profile = sandbox->profile;
	struct cause why;
	struct note note;
	int r = receive_note(sandbox, &note);

	if (r == -EAGAIN || (r == 0 && note.type < NOTE_READY))
		return 0;
	if (r < 0)
		return fail(sandbox, VANISHED, "hear from init", r == -EPIPE ? -ESRCH : r);
	if (note.type == NOTE_FAILED)
		return fail(sandbox, STEP_FAILED, note.step, -(uint16_t)note.value);
	if (note.type == NOTE_RUNNER_DIED) {
		because(&why, CAUSE_RUNTIME_DIED, profile->language->name, DECIMAL(note.value));
		return announce(sandbox, RUNNER_DIED, &why);
	}
	if (note.type == NOTE_THROUGH_LINK) {
		because(&why, CAUSE_MOUNT_THROUGH_LINK, note.step);
		return announce(sandbox, NOT_MOUNTED, &why);
	}
	if (note.type == NOTE_NOT_PLACED) {
		if (note.value == ENOSPC)
			because(&why, CAUSE_FILE_DOES_NOT_FIT, note.step,
				profile->values[KEY_SCRATCH].rule);
		else
			because(&why, CAUSE_FILE_NOT_PLACED, note.step, DECIMAL(note.value));
		return announce(sandbox, JOB_REJECTED, &why);
	}

	enum sandbox_event event = note.type == NOTE_READY                ? IS_READY
				   : note.type == NOTE_STARTED            ? HAS_STARTED
				   : note.goes_on && sandbox->for_session ? HAS_PAUSED
									  : HAS_ENDED;
	if (states[sandbox->state].after[event] == BROKEN)
		return fail(sandbox, VANISHED, "hear from init", -EPROTO);
	if (note.type == NOTE_ENDED) {
		sandbox->end = note;
		sandbox->placed_bytes =
			MIN(sandbox->placed_bytes + sandbox->sent_bytes, note.scratch_bytes);
		sandbox->sent_bytes = 0;
	}
	return announce(sandbox, event, NULL);
}

/* Makes `count` standard pipes that the run's user can reopen. Adds its ends, and the front's. */
static int make_pipes(const struct sandbox *sandbox, int first, int count, struct fds *inside,
		      struct fds *outside)
{
	for (int i = first, pair[2]; i < first + count; i++) {
		TRY_SYS(pipe2(pair, O_CLOEXEC));
		fds_add(inside, pair[i != STDIN_FILENO]);
		fds_add(outside, pair[i == STDIN_FILENO]);
		TRY_SYS(fchown(pair[0], sandbox->ids.run_id, sandbox->ids.run_id));
	}
	return 0;
}

static int place_order(struct sandbox *sandbox, struct builder *builder,
		       const struct template *template)
{
	auto_fds struct fds theirs = { 0 };
	int pair[2];

	TRY(id_lease(&sandbox->ids.run_id));
	TRY(id_lease(&sandbox->ids.init_id));
	sandbox->ids.owner_id = id_share(template ? template->id : sandbox->ids.init_id);
	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	sandbox->socket = pair[0];
	fds_add(&theirs, pair[1]);
	TRY(make_pipes(sandbox, STDIN_FILENO, 3, &theirs, &sandbox->stdio));
	TRY_SYS(sandbox->memory_event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));

	struct fds all = theirs;
	fds_add(&all, sandbox->memory_event_fd);
	if (template)
		fds_add(&all, template->socket);
	return builder_order(builder, &sandbox->ids, &all);
}

int sandbox_build(const struct profile *profile, bool for_session, bool own_root, bool to_park,
		  struct builder *builder, const struct template *template, struct sandbox **built)
{
	struct sandbox *sandbox = must(malloc(sizeof(*sandbox)));

	*sandbox = (struct sandbox){
		.policy = policy_ref(monitor.policy),
		.profile = profile,
		.for_session = for_session,
		.ids = { NO_ID, NO_ID, NO_ID, own_root, to_park },
		.proxy = NO_PROXY,
		.weight = 100,
		.memory_bytes = profile->values[KEY_MEMORY].number,
	};
	sandbox->socket = sandbox->memory_event_fd = sandbox->proxy_listener = -1;
	sandbox->init_pidfd = sandbox->helper_socket = sandbox->helper_pidfd = -1;
	enter(sandbox, BUILDING);
	int r = place_order(sandbox, builder, template);
	if (r < 0) {
		sandbox_free(sandbox);
		return r;
	}
	watch_fd(&sandbox->notes, sandbox->socket, on_note, sandbox);
	*built = sandbox;
	return 0;
}

static void stop_helper(struct sandbox *sandbox)
{
	unwatch(&sandbox->helper_reply);
	process_kill(sandbox->helper_pidfd);
	close_fd(&sandbox->helper_pidfd);
	close_fd(&sandbox->helper_socket);
}

static int on_mounted(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *context)
{
	struct sandbox *sandbox = context;
	struct share_reply reply;
	int r = message_receive(fd, &reply, sizeof(reply), NULL, NULL, MSG_DONTWAIT);

	stop_helper(sandbox);
	if (r < 0)
		return fail(sandbox, NOT_MOUNTED, "prepare the mounts", r);
	if (reply.why.type)
		return announce(sandbox, NOT_MOUNTED, &reply.why);
	if (sandbox->state == CHECKING && reply.fingerprint != sandbox->fingerprint) {
		because(&reply.why, CAUSE_LOST_TO_REPLACEMENT, "");
		return announce(sandbox, STEP_FAILED, &reply.why);
	}
	sandbox->fingerprint = reply.fingerprint;
	return announce(sandbox, IS_MOUNTED, NULL);
}

int sandbox_mount(struct sandbox *sandbox, struct shares *shares)
{
	int pair[2];

	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	auto_close int theirs = pair[1];
	sandbox->helper_socket = pair[0];
	shares->init_pidfd = sandbox->init_pidfd;
	shares->run_id = sandbox->ids.run_id;
	shares->look_only = sandbox->state == FROZEN;
	pid_t pid = process_fork(&sandbox->helper_pidfd);
	if (pid == 0)
		shares_send(shares, sandbox->socket, theirs);
	TRY(pid);
	watch_fd(&sandbox->helper_reply, sandbox->helper_socket, on_mounted, sandbox);
	sandbox->mount_count = shares->list.count;
	step(sandbox, DO_MOUNT);
	return 0;
}

/* On a hybrid host a group hears of each shortage above it too, and hears of it last. */
static bool was_short_itself(struct sandbox *sandbox)
{
	eventfd_t more;

	if (eventfd_read(sandbox->memory_event_fd, &more) == 0)
		sandbox->shortages += more;
	return sandbox->shortages > cgroups_outer_shortages() - sandbox->outer_shortages_before;
}

static int on_out_of_memory(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
			    void *context)
{
	struct sandbox *sandbox = context;

	return was_short_itself(sandbox) ? announce(sandbox, OUT_OF_MEMORY, NULL) : 0;
}

static int on_proxy_exit(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
			 void *context)
{
	struct sandbox *sandbox = context;

	unwatch(&sandbox->proxy_exit);
	return fail(sandbox, PROXY_ENDED, "the network proxy ended", -ECONNABORTED);
}

/* Fills `inside` with a claim's descriptors, and `outside` with the front's. */
static int make_channels(struct sandbox *sandbox, struct fds *inside, struct fds *outside)
{
	int pair[2];

	TRY_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
	fds_add(inside, pair[0]);
	fds_add(outside, pair[1]);
	if (!sandbox->for_session) {
		for (size_t i = 0; i < sandbox->stdio.count; i++)
			fds_add(outside, take_fd(&sandbox->stdio.fd[i]));
		return 0;
	}
	/* What an earlier call started goes on printing to the same two. */
	struct fds *lasting = sandbox->lasting;
	int made = (int)lasting->count;
	TRY(make_pipes(sandbox, STDOUT_FILENO + made, 2 - made, &lasting[0], &lasting[1]));
	TRY(make_pipes(sandbox, STDIN_FILENO, 1, inside, outside));
	TRY(fds_add_copies(inside, &lasting[0]));
	TRY(fds_add_copies(inside, &lasting[1]));
	return fds_add_copies(outside, &lasting[1]);
}

static int spare(struct sandbox *sandbox, bool spared)
{
	sandbox->spared |= spared;
	return sandbox->spared ? cgroup_set_shared_fate(sandbox->ids.run_id, !spared) : 0;
}

int sandbox_claim(struct sandbox *sandbox, const struct permit *permit, uint64_t file_bytes,
		  struct fds *outside)
{
	uint64_t memory_bytes = permit_limit(permit, memory_mb);
	struct command claim = command_of(COMMAND_CLAIM);
	auto_fds struct fds inside = { 0 };
	id_t id = sandbox->ids.run_id;

	/* In whole MiB, so that a few small files cost no change of the limit. */
	memory_bytes -= MIN(memory_bytes, MAX(sandbox->placed_bytes, file_bytes) / MIB * MIB);
	sandbox->sent_bytes += file_bytes;
	TRY(memory_bytes ? 0 : -EBUSY);
	TRY(cgroup_change_memory(id, sandbox->memory_bytes, memory_bytes));
	sandbox->memory_bytes = memory_bytes;
	TRY(spare(sandbox, permit->recover));
	if (sandbox->state == FROZEN) {
		sandbox->before = cgroup_usage(id);
		TRY(cgroup_freeze(id, false));
	}
	sandbox->cpu_before_us = cgroup_cpu_us(id);
	sandbox->end = (struct note){ 0 };
	sandbox->outer_shortages_before = cgroups_outer_shortages();
	if (sandbox->outer_shortages_before || sandbox->spared)
		eventfd_read(sandbox->memory_event_fd, &(eventfd_t){ 0 });
	sandbox->shortages = 0;
	TRY(make_channels(sandbox, &inside, outside));
	if (sandbox->proxy_listener >= 0) {
		TRY(proxy_start(&sandbox->proxy, permit->profile, sandbox->proxy_listener));
		watch_fd(&sandbox->proxy_exit, sandbox->proxy.pidfd, on_proxy_exit, sandbox);
	}
	claim.background = sandbox->background;
	claim.mount_count = sandbox->mount_count;
	int r = message_send(sandbox->socket, &claim, sizeof(claim), &inside, MSG_DONTWAIT);
	if (r == -EPIPE || r == -ECONNRESET) {
		process_kill(sandbox->init_pidfd);
		return -EPIPE;
	}
	TRY(r);
	watch_fd(&sandbox->memory_event, sandbox->memory_event_fd, on_out_of_memory, sandbox);
	step(sandbox, DO_CLAIM);
	return 0;
}

int sandbox_command(struct sandbox *sandbox, enum command_type type)
{
	struct command command = command_of(type);

	return message_send(sandbox->socket, &command, sizeof(command), NULL, MSG_DONTWAIT);
}

void sandbox_kill(struct sandbox *sandbox)
{
	cgroup_kill(sandbox->ids.run_id);
	step(sandbox, DO_KILL);
}

void sandbox_linger(struct sandbox *sandbox)
{
	/* Whatever init has said, nothing may run meanwhile. */
	cgroup_freeze(sandbox->ids.run_id, true);
	enter(sandbox, sandbox->state);
}

void sandbox_weigh(struct sandbox *sandbox, unsigned weight)
{
	if (weight != sandbox->weight && cgroup_set_weight(sandbox->ids.run_id, weight) == 0)
		sandbox->weight = weight;
}

uint64_t sandbox_memory_bytes(const struct sandbox *sandbox)
{
	return cgroup_memory_bytes(sandbox->ids.run_id) + sandbox->placed_bytes;
}

uint64_t sandbox_cpu_us(const struct sandbox *sandbox)
{
	uint64_t total_us = cgroup_cpu_us(sandbox->ids.run_id);

	return total_us - MIN(total_us, sandbox->cpu_before_us);
}

struct cgroup_usage sandbox_usage(struct sandbox *sandbox)
{
	struct cgroup_usage usage = cgroup_usage(sandbox->ids.run_id);

	usage.killed -= MIN(usage.killed, sandbox->before.killed);
	usage.out_of_memory =
		usage.killed &&
		(usage.out_of_memory > sandbox->before.out_of_memory || was_short_itself(sandbox));
	usage.memory_peak_bytes += usage.memory_peak_bytes ? sandbox->placed_bytes : 0;
	usage.tasks_refused -= MIN(usage.tasks_refused, sandbox->before.tasks_refused);
	return usage;
}

static void end_job(struct sandbox *sandbox)
{
	unwatch(&sandbox->memory_event);
	unwatch(&sandbox->proxy_exit);
	stop_helper(sandbox);
	proxy_stop(&sandbox->proxy);
}

int sandbox_freeze(struct sandbox *sandbox)
{
	end_job(sandbox);
	TRY(sandbox_can_go_on(sandbox) ? cgroup_freeze(sandbox->ids.run_id, !sandbox->background)
				       : -ESRCH);
	TRY(spare(sandbox, sandbox->background));
	step(sandbox, DO_FREEZE);
	return 0;
}

void sandbox_free(struct sandbox *sandbox)
{
	struct note note;

	if (!sandbox)
		return;
	end_job(sandbox);
	if (sandbox->state == PLACING || sandbox->state == RUNNING)
		cgroup_kill(sandbox->ids.run_id);
	/* Init waits until its pidfd has been sent: by now, or the builder clears up. */
	if (sandbox->init_pidfd < 0 && shutdown(sandbox->socket, SHUT_RD) == 0)
		while (receive_note(sandbox, &note) == 0)
			;
	dispose_of(take_fd(&sandbox->init_pidfd), TEARDOWN_DELAY_US, sandbox->ids.run_id,
		   sandbox->ids.init_id, sandbox->ids.owner_id);
	unwatch(&sandbox->notes);
	unwatch(&sandbox->deadline);
	close_fd(&sandbox->socket);
	close_fd(&sandbox->memory_event_fd);
	close_fd(&sandbox->proxy_listener);
	fds_close(&sandbox->stdio);
	fds_close(&sandbox->lasting[0]);
	fds_close(&sandbox->lasting[1]);
	policy_unref(sandbox->policy);
	free(sandbox);
}
