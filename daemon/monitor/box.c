#include "monitor/box.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "monitor/ids.h"
#include "monitor/remains.h"
#include "sandbox/build.h"
#include "sandbox/process.h"

/* Tearing a sandbox down would compete with its answer for the processor. */
#define TEARDOWN_DELAY_US 500

static int receive_note(struct box *box, struct note *note)
{
	auto_fds struct fds fds = { 0 };
	bool unborn = box->init_pidfd < 0;
	bool deaf = box->proxy_listener < 0 && box->profile->values[KEY_ALLOW_HOSTS].rule;

	/* Descriptors are taken only at the start, while it is still our own code that speaks. */
	TRY(message_receive(box->socket, note, sizeof(*note), unborn || deaf ? &fds : NULL, NULL,
			    MSG_DONTWAIT));
	note->step[sizeof(note->step) - 1] = '\0';
	if (note->type >= NOTE_READY)
		return note->type <= NOTE_RUNNER_DIED ? 0 : -EBADMSG;
	if (fds.count != 1 || unborn != (note->type == NOTE_BORN))
		return -EBADMSG;
	*(unborn ? &box->init_pidfd : &box->proxy_listener) = take_fd(&fds.fd[0]);
	return 0;
}

static int on_note(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
		   void *context)
{
	struct box *box = context;
	struct note note;
	int r = receive_note(box, &note);

	if (r == -EAGAIN || (r == 0 && note.type < NOTE_READY))
		return 0;
	if (r < 0) {
		note = (struct note){ NOTE_FAILED, r == -EPIPE ? ESRCH : -r,
				      .step = "hear from init" };
		unwatch(&box->notes);
	}
	box->listener(box, &note);
	return 0;
}

static int on_deadline(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct box *box = context;

	box->listener(box, &(struct note){ NOTE_FAILED, ETIME, .step = "wait for the sandbox" });
	return 0;
}

void box_expect(struct box *box, bool expected)
{
	if (expected)
		set_timer(&box->deadline, box->profile->values[KEY_START_TIMEOUT].number * 1000,
			  on_deadline, box);
	else
		unwatch(&box->deadline);
}

int box_make_pipes(const struct box *box, struct fds *inside, struct fds *outside)
{
	for (int i = 0, pair[2]; i < 3; i++) {
		TRY_SYS(pipe2(pair, O_CLOEXEC));
		fds_add(inside, pair[i != STDIN_FILENO]);
		fds_add(outside, pair[i == STDIN_FILENO]);
		TRY_SYS(fchown(pair[0], box->run_id, box->run_id));
	}
	return 0;
}

static int start_builder(struct box *box, bool session, struct template *template)
{
	auto_fds struct fds theirs = { 0 };
	int pair[2];

	TRY(id_lease(&box->run_id));
	TRY(id_lease(&box->init_id));
	box->owner_id = id_share(template ? template->id : box->init_id);
	TRY(box_make_pipes(box, &theirs, &box->stdio));
	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	box->socket = pair[0];
	fds_add(&theirs, pair[1]);
	TRY_SYS(box->memory_event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));

	struct cgroup_name cgroup = id_cgroup(box->run_id);
	pid_t pid = fork_held(&box->builder_pidfd);
	if (pid != 0)
		return pid;
	sandbox_build(&(struct blueprint){
		.policy = box->policy,
		.profile = box->profile,
		.cgroup = cgroup.text,
		.lib_dir = monitor.lib_dir,
		.session = session,
		.run_id = box->run_id,
		.init_id = box->init_id,
		.owner_id = box->owner_id,
		.monitor_fd = theirs.fd[3],
		.stdio = { theirs.fd[0], theirs.fd[1], theirs.fd[2] },
		.memory_event_fd = box->memory_event_fd,
		.init_program_fd = monitor.init_program_fd,
		.template_fd = template ? template->socket : -1,
	});
}

int box_build(const struct profile *profile, bool session, struct template *template,
	      box_listener *listener, void *holder, struct box **built)
{
	struct box *box = must(malloc(sizeof(*box)));

	*box = (struct box){
		.policy = policy_ref(monitor.policy),
		.profile = profile,
		.run_id = NO_ID,
		.init_id = NO_ID,
		.owner_id = NO_ID,
		.socket = -1,
		.builder_pidfd = -1,
		.init_pidfd = -1,
		.memory_event_fd = -1,
		.proxy_listener = -1,
		.listener = listener,
		.holder = holder,
	};
	int r = start_builder(box, session, template);
	if (r < 0) {
		box_free(box);
		return r;
	}
	watch_fd(&box->notes, box->socket, on_note, box);
	box_expect(box, true);
	*built = box;
	return 0;
}

void box_explain(const struct box *box, const struct note *note, struct refusal *why)
{
	const char *language = box->profile->language->name, *cause = strerror(note->value);

	if (note->type == NOTE_RUNNER_DIED)
		refuse(why, INTERNAL, "the %s runtime ended with %s %d before it was ready",
		       language, WIFSIGNALED(note->value) ? "signal" : "exit code",
		       WIFSIGNALED(note->value) ? WTERMSIG(note->value) : WEXITSTATUS(note->value));
	else if (note->type == NOTE_NOT_PLACED && note->value == ENOSPC)
		refuse(why, TOO_LARGE, "'%s' does not fit in the scratch space (%s)", note->step,
		       box->profile->values[KEY_SCRATCH].rule);
	else if (note->type == NOTE_NOT_PLACED)
		refuse(why, BAD_REQUEST, "files: cannot place '%s': %s", note->step, cause);
	else if (note->type == NOTE_FAILED)
		refuse(why, INTERNAL, "%s sandbox: %s: %s", language, note->step, cause);
	else
		refuse(why, INTERNAL, "%s sandbox: init spoke out of turn", language);
}

void box_free(struct box *box)
{
	struct note note;

	if (!box)
		return;
	/* The builder lets init proceed only once it has sent the pidfd: either here, or never. */
	if (box->init_pidfd < 0) {
		shutdown(box->socket, SHUT_RD);
		receive_note(box, &note);
	}
	process_kill(box->builder_pidfd);
	remains_dispose(take_fd(box->init_pidfd >= 0 ? &box->init_pidfd : &box->builder_pidfd),
			TEARDOWN_DELAY_US, box->run_id, box->init_id, box->owner_id);
	unwatch(&box->notes);
	unwatch(&box->deadline);
	close_fd(&box->socket);
	close_fd(&box->builder_pidfd);
	close_fd(&box->memory_event_fd);
	close_fd(&box->proxy_listener);
	fds_close(&box->stdio);
	policy_unref(box->policy);
	free(box);
}
