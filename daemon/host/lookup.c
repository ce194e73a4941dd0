#include "host/lookup.h"

#include <pwd.h>

#include "host/worker.h"
#include "policy/plan.h"

/* How long a uid that has no name is not asked about again. */
#define NAMELESS_US 1000000

static struct worker worker;

/* The worker's, while it has a task. */
static struct {
	const char *lib_dir, *missing;
	struct policy *policy;
	const struct profile *profile;
	uid_t uid;
	uint64_t nameless_until_us;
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

	getpwuid_r(question.uid, &entry, room, sizeof(room), &found);
	FORMAT(question.name, "%s", found ? found->pw_name : "");
	question.nameless_until_us = found ? 0 : now_us() + NAMELESS_US;
}

void lookup_name(const struct policy *policy, struct identity *who)
{
	if (*who->name || !policy->has_unknown_users || worker.pending)
		return;
	if (question.uid == who->uid && now_us() < question.nameless_until_us)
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
