/* The part of `snipctl doctor` that works without the daemon: the host, and the caller's login. */
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <pwd.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

#include "lib/connection.h"
#include "lib/reply.h"
#include "snipctl/doctor.h"

#define ACCESS_GROUP "snip"

static void check(struct doctor *doctor, bool holds, const char *name, const char *detail,
		  const char *mend)
{
	doctor_report(doctor, holds ? FINDING_OK : FINDING_FAILED, name, detail, mend);
}

static bool is_cgroup2(const char *path)
{
	struct statfs fs;

	return statfs(path, &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC;
}

static const char *how_to_start(int error)
{
	if (error == -EACCES)
		return "let everyone reach the socket and its folders; policy decides who may run";
	if (getenv("SNIP_SOCKET"))
		return "start snipd with that --socket, or unset SNIP_SOCKET to use the system's";
	if (access("/run/systemd/system", F_OK) == 0)
		return "run 'sudo systemctl enable --now snipd.socket'; if that fails, 'sudo snipd "
		       "--check' and 'journalctl -u snipd' say why";
	return "run 'sudo snipd', as systemd is not running; or, for one command, 'sudo snipd -- "
	       "snipctl doctor'";
}

void doctor_check_host(struct doctor *doctor, int error)
{
	auto_buffer struct buffer why = { 0 };
	struct utsname host = { 0 };
	char most[32];

	connection_explain(&why, error);
	if (error == -ENOENT || error == -ECONNREFUSED) {
		buffer_free(&why);
		buffer_printf(&why, "it is not running at %s", connection_path());
	}
	check(doctor, false, "daemon", why.data, how_to_start(error));

	uname(&host);
	check(doctor, strverscmp(host.release, "5.15") >= 0, "kernel", host.release,
	      "boot Linux 5.15 or later");

	read_text_at(AT_FDCWD, "/proc/sys/user/max_user_namespaces", most, sizeof(most));
	bool allowed = strtol(most, NULL, 10) > 0;
	check(doctor, allowed, "user namespaces", allowed ? "they are allowed" : "they are off",
	      "set the sysctl user.max_user_namespaces above zero");

	bool mounted = is_cgroup2("/sys/fs/cgroup") || is_cgroup2("/sys/fs/cgroup/unified");
	check(doctor, mounted, "cgroup v2", mounted ? "it is mounted" : "it is not mounted",
	      "boot with systemd.unified_cgroup_hierarchy=1");
}

static bool is_listed(const struct passwd *user, const struct group *group)
{
	for (char **member = group->gr_mem; *member; member++)
		if (same(*member, user->pw_name))
			return true;
	return user->pw_gid == group->gr_gid;
}

void doctor_check_access(struct doctor *doctor, struct json error)
{
	const struct passwd *user = getpwuid(geteuid());
	const struct group *group = getgrnam(ACCESS_GROUP);
	struct label message = reply_label(error, "message");
	bool held = group && (getegid() == group->gr_gid || group_member(group->gr_gid));

	if (!json_equals(json_get(error, "code"), "forbidden")) {
		check(doctor, false, "access", message.text,
		      "try again; if it lasts, see the daemon's log");
	} else if (held || !user) {
		check(doctor, false, "access", message.text,
		      "ask the administrator for a grant in policy; see snipd-policy(5)");
	} else if (group && is_listed(user, group)) {
		check(doctor, false, "access",
		      "you are in the group " ACCESS_GROUP
		      ", but this login began before you joined",
		      "log out and in again, or run 'newgrp " ACCESS_GROUP "'");
	} else {
		auto_free char *mend = format(
			"run '%ssudo usermod -aG " ACCESS_GROUP " %s', then log in again",
			group ? "" : "sudo groupadd --system " ACCESS_GROUP " && ", user->pw_name);

		check(doctor, false, "access", "you are not in the group " ACCESS_GROUP, mend);
	}
}
