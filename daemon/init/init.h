/*
 * Init: pid 1 of a sandbox, under a uid of its own and outside the run's cgroup. It has
 * capabilities only in the sandbox's user namespace, and gives up all but CAP_KILL before it reads
 * anything of a request. From then on it touches files as the run's user.
 */
#pragma once

#include "base/buffer.h"
#include "base/message.h"
#include "wire/init.h"

/* main.c: the rest of init's life, once the sandbox is built. */
void init_serve(const struct init_setup *setup) __attribute__((noreturn));

/* notes.c: what init tells the monitor. Without the monitor, it exits. */
void init_tell(const struct note *note);
void init_tell_failure(enum note_type type, const char *step, int error);

/* Tells the monitor, and exits, which ends everything in the sandbox. */
void init_fail(enum note_type type, const char *step, int error) __attribute__((noreturn));

/* mounts.c: attaches one detached mount. */
void mounts_attach(const struct mount *mount, int tree);

/* Once `count` are attached: acts as the run's user, and protects paths in the writable ones. */
void mounts_finish(size_t count, const char *protect);

/* "" if there is none. */
const char *mounts_workspace(void);

/* True if the workspace is a draft that can be compared with the host's directory. */
bool mounts_have_layers(void);

/* draft.c: kills every process but init and its clerk, whether or not there is one. */
void draft_kill_all(const struct init_setup *setup);

/* Runs snip-draft if there is a draft, and returns its wait status. `printed` may be NULL. */
int draft_inspect(enum errand_type type, struct fds *printed);

/* place.c: reads the front's frames up to FRAME_GO, and places the code and files. */
struct job {
	int fd;
	const char *files_dir;
	bool wants_patch, wants_names;
	struct buffer fields;         /* for the runner */
	struct buffer patterns;       /* each NUL-terminated */
	char name[MAX_FILE_NAME + 1]; /* of the latest frame */
};
int place_job(struct job *job, bool replace);

/* earlier.c: one read of a session's stdout (0) or stderr (1), which no caller is reading. */
int earlier_read(size_t stream, int fd);

/* Empties both pipes, and sends a FRAME_EARLIER for each, which is empty unless it is `wanted`. */
int earlier_send(int to, const int drains[2]);

/* interrupt.c: before each call of a background session, notes what an interrupt will spare. */
void interrupt_prepare(pid_t runner);
void interrupt_call(pid_t runner, bool background);

/* wall.c: -EPERM unless each of the runner's threads has loaded a second filter. */
int wall_check(pid_t runner);

/* pack.c: sends back the patch, the report, the images and the files that match, and then
 * FRAME_END. */
int pack_results(const struct job *job, const struct init_setup *setup);

/* denials.c: answers one forbidden call, and marks it in `denied` unless that is NULL. */
void denials_answer(int listener, const struct init_setup *setup, uint8_t *denied);
