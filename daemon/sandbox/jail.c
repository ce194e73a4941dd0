#include "sandbox/jail.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "sandbox/privilege.h"
#include "sandbox/root.h"

#ifdef __SANITIZE_ADDRESS__
/* The leak checker needs /proc and ptrace, and what the sanitizer holds back must fit the cap. */
const char *__asan_default_options(void); /* NOLINT */
const char *__asan_default_options(void)  /* NOLINT */
{
	return "detect_leaks=0:quarantine_size_mb=2";
}
#endif

int jail_enter(id_t id, int filter_fd, bool keep_network)
{
	auto_free struct sock_filter *filter = must(calloc(BPF_MAXINSNS, sizeof(*filter)));
	int size = or_errno(pread(filter_fd, filter, BPF_MAXINSNS * sizeof(*filter), 0));

	TRY(size);
	close(filter_fd);
	TRY_SYS(unshare(CLONE_NEWNS | CLONE_NEWIPC | (keep_network ? 0 : CLONE_NEWNET)));
	TRY(root_enter_empty());
	TRY(privilege_drop_all(id));
	TRY_SYS(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
	TRY_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0));

	struct sock_fprog program = { (unsigned short)((size_t)size / sizeof(*filter)), filter };
	return or_errno(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0));
}
