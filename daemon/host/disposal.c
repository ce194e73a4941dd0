#include "host/disposal.h"

#include "host/cgroup.h"
#include "host/ids.h"
#include "sandbox/process.h"

#define RETRY_US 20000
#define UNWATCHED_US 5000000

struct disposal {
	int pidfd;
	id_t ids[3];
	sd_event_source *exit, *timer;
};

static size_t count;

static int remove_cgroup(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	struct disposal *disposal = context;

	/* Nothing signals that a v1 group has emptied. */
	if (cgroup_remove(disposal->ids[0]) == -EBUSY) {
		cgroup_kill(disposal->ids[0]);
		set_timer(&disposal->timer, RETRY_US, remove_cgroup, disposal);
		return 0;
	}
	for (size_t i = 0; i < COUNT(disposal->ids); i++)
		id_release(disposal->ids[i]);
	unwatch(&disposal->timer);
	count--;
	free(disposal);
	return 0;
}

static int on_exit_of(sd_event_source *source UNUSED, int fd UNUSED, uint32_t events UNUSED,
		      void *context)
{
	struct disposal *disposal = context;

	unwatch(&disposal->exit);
	close_fd(&disposal->pidfd);
	return remove_cgroup(NULL, 0, disposal);
}

static int on_grace_over(sd_event_source *source UNUSED, uint64_t us UNUSED, void *context)
{
	process_kill(((struct disposal *)context)->pidfd);
	return 0;
}

void dispose_of(int pidfd, uint64_t grace_us, id_t id, id_t second_id, id_t third_id)
{
	struct disposal *disposal = must(malloc(sizeof(*disposal)));

	*disposal = (struct disposal){ .pidfd = pidfd, .ids = { id, second_id, third_id } };
	count++;
	if (pidfd == LOST_PIDFD) {
		set_timer(&disposal->timer, UNWATCHED_US, remove_cgroup, disposal);
		return;
	}
	if (pidfd < 0) {
		remove_cgroup(NULL, 0, disposal);
		return;
	}
	watch_fd(&disposal->exit, pidfd, on_exit_of, disposal);
	set_timer(&disposal->timer, grace_us, on_grace_over, disposal);
}

size_t disposals_pending(void)
{
	return count;
}
