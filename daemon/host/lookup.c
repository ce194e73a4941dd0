#include "host/lookup.h"

#include <pwd.h>

#include "host/worker.h"
#include "policy/plan.h"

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

const char *lookup_missing(struct policy *policy, const struct profile *profile)
{
	if (worker.pending)
		return NULL;
	policy_ref(policy);
	policy_unref(question.policy);
	question.policy = policy;
	question.profile = profile;
	return is_answered(find_missing) ? question.missing : NULL;
}

static void find_name(void *context UNUSED)
{
	static char room[64 * KIB];
	struct passwd entry, *found = NULL;
	uint64_t asked_us = now_us();

	getpwuid_r(question.uid, &entry, room, sizeof(room), &found);
	FORMAT(question.name, "%s", found ? found->pw_name : "");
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
