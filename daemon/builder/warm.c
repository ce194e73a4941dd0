#include "builder/warm.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "builder/runtime.h"
#include "sandbox/privilege.h"
#include "sandbox/process.h"
#include "sandbox/root.h"

static int enter_cgroup(const struct plan *plan, id_t id)
{
	auto_fds struct fds doors = { 0 };

	TRY(cgroup_create(id, &plan->cgroup));
	TRY(cgroup_open_doors(id, &doors));
	TRY(write_text_at(doors.fd[0], "cgroup.procs", "0"));
	return process_join_cgroups(doors.fd, doors.count);
}

static int confine(const struct plan *plan, id_t id, int socket)
{
	static struct parts parts;

	TRY(enter_cgroup(plan, id));
	TRY(parts_find(&parts, plan, NULL));
	TRY(parts_detach(&parts, NULL));
	TRY_SYS(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS));
	TRY_SYS(sethostname("snip", strlen("snip")));
	TRY(root_enter(&parts, plan, id));
	TRY_SYS(chdir(FILES_DIR));
	umask(022);

	/* Pipes, like a run's: an interpreter sets up its streams by what it finds here. */
	int in[2], out[2];
	TRY_SYS(pipe(in));
	TRY_SYS(pipe(out));
	TRY(process_keep_only((int[]){ in[0], out[1], out[1], socket }, 4));
	TRY(process_unblock_signals());
	/* The kernel leaves room for the stack when a program starts, and a fork inherits that. */
	TRY(confine_set_stack(&plan->confinement));
	TRY(privilege_drop_all(id));
	return or_errno(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
}

void warm_start(const struct plan *plan, id_t id, int socket)
{
	if (confine(plan, id, socket) < 0)
		_exit(EXIT_FAILURE);
	runtime_exec(plan);
}
