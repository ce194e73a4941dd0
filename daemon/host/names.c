#include "host/names.h"

#include <pwd.h>

#include "host/worker.h"

#define FRESH_US 60000000

static struct worker worker;

static struct known {
	uid_t uid;
	uint64_t stale_us;
	char name[256];
} known[61], question;

int names_start(void)
{
	return worker_start(&worker, "names");
}

bool name_find(uid_t uid, char *name, size_t size)
{
	char room[64 * KIB];
	struct passwd entry, *found = NULL;

	getpwuid_r(uid, &entry, room, sizeof(room), &found);
	format_into(name, size, "%s", found ? found->pw_name : "");
	return found != NULL;
}

static void find(void *context UNUSED)
{
	name_find(question.uid, question.name, sizeof(question.name));
	question.stale_us = now_us() + FRESH_US;
}

const char *name_of(uid_t uid)
{
	struct known *slot = &known[uid % COUNT(known)];

	if ((slot->uid != uid || now_us() >= slot->stale_us) && !worker.pending) {
		/* An answer that came too late is still one. */
		bool answered = question.uid == uid && now_us() < question.stale_us;

		question.uid = uid;
		if (answered || (worker_give(&worker, find, NULL) == 0 &&
				 worker_wait(&worker, WORKER_PATIENCE_MS)))
			*slot = question;
	}
	return slot->uid == uid ? slot->name : "";
}
