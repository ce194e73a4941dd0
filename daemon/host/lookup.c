#include "host/lookup.h"

#include <grp.h>
#include <pwd.h>

#include "base/units.h"
#include "host/log.h"
#include "host/names.h"
#include "host/worker.h"
#include "policy/plan.h"
#include "policy/warn.h"

/* How long a uid that has no name is not asked about again. */
#define NAMELESS_US 1000000
/* After a slow failure, no name is asked for during REST times as long. */
#define SLOW_US 10000
#define REST 10

static struct worker worker;

/* The worker's, while it has a task. */
static struct {
	const char *lib_dir, *missing;
	struct policy *policy;
	const struct profile *profile;
	uid_t uid;
	uint64_t nameless_until_us, resting_until_us;
	char name[sizeof(((struct identity *)0)->name)];
	char sought[sizeof(((struct identity *)0)->name)];
	struct identity user;
} question;

int lookups_start(const char *lib_dir)
{
	question.lib_dir = lib_dir;
	return worker_start(&worker, "lookup");
}

static bool is_answered(void (*task)(void *context))
{
	return worker_give(&worker, task, NULL) == 0 && worker_wait(&worker, WORKER_PATIENCE_MS);
}

static void find_missing(void *context UNUSED)
{
	question.missing = plan_missing(question.profile, question.lib_dir);
}

static void hold(struct policy *policy)
{
	policy_ref(policy);
	policy_unref(question.policy);
	question.policy = policy;
}

const char *lookup_missing(struct policy *policy, const struct profile *profile)
{
	if (worker.pending)
		return NULL;
	hold(policy);
	question.profile = profile;
	return is_answered(find_missing) ? question.missing : NULL;
}

static void log_warning(const char *line)
{
	log_line("%s", line);
}

static void find_warnings(void *context UNUSED)
{
	policy_warn(question.policy, log_warning);
}

void lookup_warnings(struct policy *policy)
{
	if (worker.pending) {
		log_line("a lookup is stuck, so for the policy's warnings, run snipd --check");
		return;
	}
	hold(policy);
	is_answered(find_warnings);
}

static void find_user(void *context UNUSED)
{
	char room[64 * KIB];
	struct passwd entry, *found = NULL;
	struct identity *who = &question.user;
	uint64_t number = NO_ID;
	int count = NGROUPS_MAX;

	if (parse_number(question.sought, 1, &number) == 0 && number < NO_ID)
		getpwuid_r((uid_t)number, &entry, room, sizeof(room), &found);
	else
		getpwnam_r(question.sought, &entry, room, sizeof(room), &found);
	free(who->groups);
	*who = (struct identity){ .uid = (uid_t)MIN(number, NO_ID), .gid = NO_ID - 1 };
	if (!found)
		return;
	*who = (struct identity){ found->pw_uid, found->pw_gid,
				  .groups = must(calloc((size_t)count, sizeof(gid_t))) };
	FORMAT(who->name, "%s", found->pw_name);
	if (getgrouplist(found->pw_name, found->pw_gid, who->groups, &count) >= 0)
		who->group_count = (size_t)count;
}

int lookup_user(const char *name, struct identity *who)
{
	if (worker.pending)
		return -ETIMEDOUT;
	FORMAT(question.sought, "%s", name);
	if (!is_answered(find_user))
		return -ETIMEDOUT;
	*who = question.user;
	question.user.groups = NULL;
	return who->uid == NO_ID ? -ENOENT : 0;
}

static void find_name(void *context UNUSED)
{
	uint64_t asked_us = now_us();
	bool found = name_find(question.uid, question.name, sizeof(question.name));

	question.nameless_until_us = found ? 0 : now_us() + NAMELESS_US;

	uint64_t took_us = MIN(now_us() - asked_us, WORKER_PATIENCE_MS * 1000);
	question.resting_until_us = !found && took_us > SLOW_US ? now_us() + REST * took_us : 0;
}

void lookup_name(const struct policy *policy, struct identity *who)
{
	if (*who->name || !policy->has_unknown_users || worker.pending)
		return;
	if (now_us() < MAX(question.uid == who->uid ? question.nameless_until_us : 0,
			   question.resting_until_us))
		return;
	/* An answer that came too late is still one. */
	if (question.uid != who->uid || !*question.name) {
		question.uid = who->uid;
		if (!is_answered(find_name))
			return;
	}
	FORMAT(who->name, "%s", question.name);
	*question.name = '\0';
}
