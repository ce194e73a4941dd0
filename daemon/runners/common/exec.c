/* snip-exec COMMAND...: the runner of a language that has none. Waits, then executes COMMAND. */
#include "runners/common/job.h"

#include <err.h>

#include "runners/go/limit.h"

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(126, "no command");

	struct job job = job_wait();
	job_enter(&job);
	go_limit_memory(job_set_variable);
	execv(argv[1], job_command(&job, argv + 1));
	err(errno == ENOENT ? 127 : 126, "%s", argv[1]);
}
