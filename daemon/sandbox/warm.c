#include "sandbox/warm.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "sandbox/cgroup.h"
#include "sandbox/privilege.h"
#include "sandbox/process.h"
#include "sandbox/root.h"
#include "sandbox/runtime.h"
#include "wire/init.h"

static int enter_cgroup(const struct profile *profile, const char *cgroup)
{
	const struct value *values = profile->values;
	auto_fds struct fds doors = { 0 };

	/* It forks for many runs at once, so it gets more than one run's share of the processor. */
	TRY(cgroup_create(cgroup, &(struct cgroup_limits){ values[KEY_MAX_MEMORY].number, 2000,
							   values[KEY_TASKS].number + 2, 0 }));
	TRY(cgroup_open_doors(cgroup, &doors));
	TRY(write_text_at(doors.fd[0], "cgroup.procs", "0"));
	return process_join_cgroups(doors.fd, doors.count);
}

static int confine(const struct profile *profile, const char *lib_dir, const char *cgroup, id_t id,
		   int socket)
{
	static struct root_plan root;
	int keep[1 + HIERARCHIES] = { socket };

	memcpy(keep + 1, cgroup_dirs, sizeof(cgroup_dirs));
	TRY(process_close_others(keep, COUNT(keep)));
	TRY_SYS(setsid());
	TRY(enter_cgroup(profile, cgroup));
	TRY(root_gather(&root, profile, lib_dir));
	TRY_SYS(unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS));
	TRY_SYS(sethostname("snip", strlen("snip")));
	TRY(root_enter(&root, profile, id));
	TRY_SYS(chdir(FILES_DIR));
	umask(022);

	/* Pipes, like a run's: an interpreter sets up its streams by what it finds here. */
	int in[2], out[2];
	TRY_SYS(pipe(in));
	TRY_SYS(pipe(out));
	TRY(process_keep_only((int[]){ in[0], out[1], out[1], socket }, 4));
	TRY(process_reset_signals());
	TRY(privilege_drop_all(id));
	return or_errno(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));
}

void warm_start(const struct profile *profile, const struct section *preload, const char *lib_dir,
		const char *cgroup, id_t id, int socket)
{
	if (confine(profile, lib_dir, cgroup, id, socket) < 0)
		_exit(EXIT_FAILURE);
	runtime_exec(profile, KEY_TEMPLATE, preload ? &preload->values[KEY_MODULES] : NULL);
}
