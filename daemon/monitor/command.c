#include "monitor/command.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "monitor/listener.h"
#include "sandbox/process.h"

static char directory[] = "/tmp/snipd-XXXXXX";
static bool made;

const char *command_socket_path(void)
{
	static char path[sizeof(directory) + 16];

	made = mkdtemp(directory);
	return made && chmod(directory, 0711) == 0 ? FORMAT(path, "%s/snipd.sock", directory)
						   : NULL;
}

void command_clean_up(void)
{
	if (made)
		rmdir(directory);
}

static int become(uid_t uid, gid_t gid)
{
	const struct passwd *user = getpwuid(uid);

	TRY_SYS(user ? initgroups(user->pw_name, gid) : setgroups(0, NULL));
	if (user) {
		setenv("HOME", user->pw_dir, 1);
		setenv("USER", user->pw_name, 1);
		setenv("LOGNAME", user->pw_name, 1);
	}
	TRY_SYS(setresgid(gid, gid, gid));
	return or_errno(setresuid(uid, uid, uid));
}

pid_t command_start(char **argv, const char *socket_path)
{
	const char *sudo_uid = getenv("SUDO_UID"), *sudo_gid = getenv("SUDO_GID");
	uid_t uid = sudo_uid ? policy_id(IN_USER, sudo_uid) : 0;
	gid_t gid = sudo_gid ? policy_id(IN_GROUP, sudo_gid) : NO_ID;

	/* To the kernel, these would mean "stay root". */
	if (uid == NO_ID || (uid && gid == NO_ID))
		return -EINVAL;
	listener_invite(uid);
	pid_t pid = or_errno(fork());
	if (pid != 0)
		return pid;

	process_default_signals();
	int r = uid ? become(uid, gid) : 0;
	if (r >= 0)
		r = process_unblock_signals();
	setenv("SNIP_SOCKET", socket_path, 1);
	unsetenv("NOTIFY_SOCKET");
	if (r >= 0)
		r = or_errno(execvp(argv[0], argv));
	log_line("%s: %s", argv[0], strerror(-r));
	_exit(r == -ENOENT ? 127 : 126);
}
