/* What init has its clerk do, in a tier with a draft. */
#include "init/init.h"

#include <signal.h>
#include <sys/wait.h>

/* Returns a wait status. */
static int send_on(enum errand_type type, struct fds *printed)
{
	struct errand errand = { .type = type };
	int status;

	FORMAT(errand.workspace, "%s", mounts_workspace());
	TRY(message_send(INIT_CLERK_FD, &errand, sizeof(errand), NULL, 0));
	TRY(message_receive(INIT_CLERK_FD, &status, sizeof(status), printed, NULL, 0));
	return status;
}

void draft_kill_all(const struct init_setup *setup)
{
	if (!setup->draft || send_on(ERRAND_KILL, NULL) < 0)
		kill(-1, SIGKILL);
}

int draft_inspect(enum errand_type type, struct fds *printed)
{
	if (!mounts_have_layers())
		return 0;
	int status = send_on(type, printed);

	/* The monitor's kill of the run may have come late. */
	if (status <= 0 || !WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		return status;
	if (printed)
		fds_close(printed);
	return send_on(type, printed);
}
