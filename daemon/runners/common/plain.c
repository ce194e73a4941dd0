#include "runners/common/plain.h"

#include <err.h>

#include "runners/common/job.h"
#include "runners/go/limit.h"

void plain_start(char *const *command)
{
	struct job job = job_wait();

	job_enter(&job);
	go_limit_memory(job_set_variable);
	execv(command[0], job_command(&job, command));
	err(errno == ENOENT ? 127 : 126, "%s", command[0]);
}
