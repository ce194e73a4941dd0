#include "monitor/remains.h"

#include "monitor/ids.h"
#include "sandbox/cgroup.h"
#include "sandbox/process.h"

#define RETRY_US 20000

struct remains {
	int pidfd;
	id_t ids[3];
	sd_event_source *exit, *timer;
};

static size_t count;

static int remove_cgroup(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct remains *remains = context;
	struct cgroup_name cgroup = id_cgroup(remains->ids[0]);

	/* Nothing signals that a v1 group has emptied. */
	if (cgroup_remove(cgroup.text) == -EBUSY) {
		cgroup_kill(cgroup.text);
		set_timer(&remains->timer, RETRY_US, remove_cgroup, remains);
		return 0;
	}
	for (size_t i = 0; i < COUNT(remains->ids); i++)
		id_release(remains->ids[i]);
	unwatch(&remains->timer);
	count--;
	free(remains);
	return 0;
}

static int on_exit_of(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
		      void *context)
{
	struct remains *remains = context;

	unwatch(&remains->exit);
	close_fd(&remains->pidfd);
	return remove_cgroup(NULL, 0, remains);
}

static int on_grace_over(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	process_kill(((struct remains *)context)->pidfd);
	return 0;
}

void remains_dispose(int pidfd, uint64_t grace_us, id_t id, id_t second_id, id_t third_id)
{
	struct remains *remains = must(malloc(sizeof(*remains)));

	*remains = (struct remains){ .pidfd = pidfd, .ids = { id, second_id, third_id } };
	count++;
	if (pidfd < 0) {
		remove_cgroup(NULL, 0, remains);
		return;
	}
	watch_fd(&remains->exit, pidfd, on_exit_of, remains);
	set_timer(&remains->timer, grace_us, on_grace_over, remains);
}

size_t remains_count(void)
{
	return count;
}
