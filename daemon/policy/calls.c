#include "policy/calls.h"

#include <seccomp.h>
#include <sys/syscall.h>

#include "base/util.h"

/* Up to Linux 5.0, each architecture numbered its own calls. libseccomp 2.4 knows all of those. */
#define LAST_OWN MAX(SYS_rseq, SYS_kexec_file_load)
#define FIRST_SHARED 424
#define LAST_REVIEWED 450

static const char *const shared[] = {
	[424] = "pidfd_send_signal",
	[425] = "io_uring_setup",
	[426] = "io_uring_enter",
	[427] = "io_uring_register",
	[428] = "open_tree",
	[429] = "move_mount",
	[430] = "fsopen",
	[431] = "fsconfig",
	[432] = "fsmount",
	[433] = "fspick",
	[434] = "pidfd_open",
	[435] = "clone3",
	[436] = "close_range",
	[437] = "openat2",
	[438] = "pidfd_getfd",
	[439] = "faccessat2",
	[440] = "process_madvise",
	[441] = "epoll_pwait2",
	[442] = "mount_setattr",
	[443] = "quotactl_fd",
	[444] = "landlock_create_ruleset",
	[445] = "landlock_add_rule",
	[446] = "landlock_restrict_self",
	[447] = "memfd_secret",
	[448] = "process_mrelease",
	[449] = "futex_waitv",
	[450] = "set_mempolicy_home_node",
	[451] = "cachestat",
	[452] = "fchmodat2",
	[453] = "map_shadow_stack",
	[454] = "futex_wake",
	[455] = "futex_wait",
	[456] = "futex_requeue",
	[457] = "statmount",
	[458] = "listmount",
	[459] = "lsm_get_self_attr",
	[460] = "lsm_set_self_attr",
	[461] = "lsm_list_modules",
	[462] = "mseal",
	[463] = "setxattrat",
	[464] = "getxattrat",
	[465] = "listxattrat",
	[466] = "removexattrat",
};

int calls_number(const char *name)
{
	for (int number = FIRST_SHARED; number < (int)COUNT(shared); number++)
		if (same(shared[number], name))
			return number;
	return seccomp_syscall_resolve_name(name);
}

char *calls_name(int number)
{
	if (number >= FIRST_SHARED && number < (int)COUNT(shared))
		return must(strdup(shared[number]));
	return seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
}

bool calls_is_reviewed(int number)
{
	auto_free char *name = calls_name(number);

	return name && (number <= LAST_OWN || (number >= FIRST_SHARED && number <= LAST_REVIEWED));
}
